"""One pool of one size, under all its load at once."""

import multiprocessing
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing.connection import Connection

from benchmarks.control import browsers, processes
from benchmarks.control.leases import HELD_SECONDS, time_leases
from benchmarks.panel import centre
from benchmarks.panel.crowd import Crowd, Stores, crowded_pool
from benchmarks.scheduling.crowd import GPUS_OF_A_NODE
from gpupool.wire.events import EventView

_OPERATORS_SHARE = 5  # one browser in so many


@dataclass(frozen=True)
class Load:
    nodes: int
    sessions: int
    browsers: int
    leases: int
    rate: float  # of leases a second
    warm_up_seconds: float


@dataclass(frozen=True)
class Measured:
    cores: dict[str, float]  # by process
    memory: dict[str, int | None]
    lease_ms: list[float]
    feed: browsers.Followed


def measure(load: Load, stores: Stores | None) -> Measured:
    with (
        processes.in_a_new_database(stores) if stores else nullcontext() as own,
        crowded_pool(load.nodes, sessions=load.sessions, polls=True, stores=own) as crowd,
    ):
        warm_at = time.monotonic() + load.warm_up_seconds - HELD_SECONDS[1]  # the first leases are not timed
        with _browsing(crowd, load.browsers) as feed:
            parts, hosts = processes.parts_of(crowd.server_pid, own), centre.hosts(load.nodes, GPUS_OF_A_NODE)
            time.sleep(max(0, warm_at - time.monotonic()))
            feed.send("count")
            uses: list[tuple[float, dict[str, processes.Use]]] = []

            def note_use() -> None:
                uses.append(
                    (time.monotonic(), {name: processes.use_of(each) for name, each in parts.items()})
                )

            lease_ms = time_leases(crowd, hosts, load.leases, load.rate, note_use)
            feed.send("stop")
            crowd.set_churn(False)
            feed.send("compare")
            followed = feed.recv()
        if events := crowd.api.get("events?subject=node&problems=true", list[EventView]):
            sys.exit(f"gpupool: the server did not hold its agents: {events[0].text}")
    (began, before), (ended, after) = uses
    cores = {name: (after[name].seconds - before[name].seconds) / (ended - began) for name in parts}
    return Measured(cores, {name: use.memory for name, use in after.items()}, lease_ms, followed)


@contextmanager
def _browsing(crowd: Crowd, count: int) -> Iterator[Connection]:
    operators = max(1, count // _OPERATORS_SHARE)
    pools = [*[crowd.api] * operators, *islice(cycle(crowd.users.values()), count - operators)]
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=browsers.follow, args=(pools, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield ours
    except (EOFError, BrokenPipeError):
        sys.exit("gpupool: the browsers did not stay in step with the server.")
    finally:
        process.kill()
        process.join()
