"""The stored sign-in: which pool, and the user's token for it."""

from pathlib import Path

import msgspec

from gpupool.errors import PoolError
from gpupool.home import home, write_private
from gpupool.wire.http import ControlPlane


def _path() -> Path:
    return home() / "login.json"


def save(pool: ControlPlane) -> None:
    write_private(_path(), msgspec.json.encode(pool))


def signed_in_pool() -> ControlPlane:
    try:
        return msgspec.json.decode(_path().read_bytes(), type=ControlPlane)
    except FileNotFoundError:
        raise PoolError(
            "no pool is set up here. Start one with `gpupool up`, or join one with `gpupool login URL`."
        ) from None
    except (OSError, msgspec.DecodeError) as error:
        raise PoolError(f"cannot read {_path()} ({error}). Sign in again with `gpupool login URL`.") from None
