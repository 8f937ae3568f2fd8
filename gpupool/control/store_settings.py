"""Where the server keeps its state: SQLite on one machine, or PostgreSQL and Redis beyond it."""

import os
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from gpupool.control import state_files
from gpupool.errors import PoolError

LOCK_SECONDS = 10  # that a transaction waits for another


def database_url() -> str | None:
    return _url("GPUPOOL_DATABASE_URL", "postgresql://USER:PASSWORD@HOST/NAME", "postgresql", "postgres")


def redis_url() -> str | None:
    return _url("GPUPOOL_REDIS_URL", "redis://:PASSWORD@HOST", "redis", "rediss", "unix")


def check_redis_options() -> None:
    """Otherwise each worker would fail on them, and be started again for ever."""
    from redis.asyncio import ConnectionPool

    try:
        # This does not connect.
        ConnectionPool.from_url(str(redis_url())).make_connection()  # type: ignore[no-untyped-call]
    except (TypeError, ValueError) as error:
        raise PoolError(f"GPUPOOL_REDIS_URL has a wrong option ({error}). Correct it.") from None


def database() -> dict[str, Any]:
    if (url := database_url()) is None:
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": state_files.database(),
            "OPTIONS": {
                # A deferred transaction that reads and then writes fails at once if another wrote meanwhile.
                "transaction_mode": "IMMEDIATE",
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
                "timeout": LOCK_SECONDS,
            },
        }
    import dj_database_url

    found = dict(dj_database_url.parse(url, engine="gpupool.control.postgresql"))
    if not found["NAME"]:
        raise PoolError("GPUPOOL_DATABASE_URL names no database. End it with one, as in /gpupool.")
    return found


def _url(variable: str, example: str, *schemes: str) -> str | None:
    if not (url := os.environ.get(variable, "").strip()):
        return None
    # The value is never shown, since it may hold a password.
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in schemes and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise PoolError(
            f"{variable} is not a URL like {example}. Correct it, and percent-encode the password's symbols."
        )
    if not (find_spec("psycopg") and find_spec("redis")):
        raise PoolError(f"{variable} needs gpupool's extra `cluster`. Install gpupool again with it.")
    return parts.scheme + url[len(parts.scheme) :]
