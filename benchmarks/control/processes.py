"""The processes that a server is made of, and what they have used."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from secrets import token_hex
from urllib.parse import urlsplit

import psutil

from benchmarks.panel.crowd import Stores

Parts = Mapping[str, psutil.Process]


@dataclass(frozen=True)
class Use:
    seconds: float
    memory: int | None


@contextmanager
def in_a_new_database(stores: Stores) -> Iterator[Stores]:
    """The one that was named is only connected to."""
    import psycopg

    name = f"gpupool_benchmark_{token_hex(4)}"
    with psycopg.connect(stores.database, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield stores._replace(database=urlsplit(stores.database)._replace(path=f"/{name}").geturl())
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def parts_of(server_pid: int, stores: Stores | None) -> Parts:
    """The first is the one with the controller."""
    server = psutil.Process(server_pid)
    if stores is None:
        return {"Server": server}
    *workers, controller = sorted(server.children(), key=lambda child: (child.create_time(), child.pid))
    named = {f"Worker {number}": worker for number, worker in enumerate(workers, 1)}
    return {"Controller": controller, **named, **_daemons(stores)}


def use_of(process: psutil.Process) -> Use:
    """With its children's time. Those share their memory, so it cannot be added up."""
    children = process.children()
    seconds = sum(process.cpu_times()[:4])
    for child in children:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return Use(seconds, None if children else process.memory_info().rss)


def _daemons(stores: Stores) -> Parts:
    """Those that run on this machine."""
    import psycopg
    from redis import Redis

    found = {}
    with psycopg.connect(stores.database) as connection, suppress(psutil.NoSuchProcess):
        if (parent := psutil.Process(connection.info.backend_pid).parent()) and parent.name() == "postgres":
            found["PostgreSQL"] = parent
    with Redis.from_url(stores.redis) as client, suppress(psutil.NoSuchProcess):
        if "redis" in (process := psutil.Process(client.info("server")["process_id"])).name():
            found["Redis"] = process
    return found
