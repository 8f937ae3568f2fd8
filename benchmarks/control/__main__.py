"""What a pool of stand-in agents, wrappers and browsers costs the server, and how soon it grants a lease.

With GPUPOOL_DATABASE_URL and GPUPOOL_REDIS_URL, also on those. It makes and drops databases of its own there.
"""

import argparse
import os
from math import ceil
from statistics import correlation, linear_regression, median

from benchmarks.control.measuring import Load, Measured, measure
from benchmarks.panel.crowd import Stores
from benchmarks.tables import heading, row
from gpupool.durations import format_milliseconds
from gpupool.sizes import format_size

_POLL_SECONDS = 20  # until every wrapper has begun to poll


def main() -> None:
    options = _parse_arguments()
    shapes: list[Stores | None] = [] if options.no_lone_server else [None]
    if (database := os.environ.get("GPUPOOL_DATABASE_URL")) and (
        redis := os.environ.get("GPUPOOL_REDIS_URL")
    ):
        shapes.append(Stores(database, redis, options.workers))
    for stores in shapes:
        print(f"\n{'PostgreSQL and Redis' if stores else 'One process on SQLite'}")
        results: dict[int, Measured] = {}
        for nodes in options.nodes:
            leases = ceil(options.seconds * options.rate)
            leases = max(leases, options.leases) if nodes == max(options.nodes) else leases
            load = Load(
                nodes, options.sessions * nodes, options.browsers, leases, options.rate, options.warm_up
            )
            results[nodes] = measure(load, stores)
            _show(nodes, results[nodes], is_first=len(results) == 1)
        if len(results) > 2:
            _show_lines(results)


def _show(nodes: int, measured: Measured, is_first: bool) -> None:
    if is_first:
        heading("Nodes", *measured.cores, "Leases", "Median", "99%", "Longest", "A browser's feed")
    ordered, feed = sorted(measured.lease_ms), measured.feed
    uses = (
        f"{cores:.0%}" + (f", {memory >> 20} MiB" if (memory := measured.memory[name]) else "")
        for name, cores in measured.cores.items()
    )
    times = median(ordered), ordered[ceil(0.99 * len(ordered)) - 1], ordered[-1]
    delay = format_milliseconds(1000 * feed.longest_delay)
    sent = f"{format_size(round(feed.bytes_a_second))}/s, at most {delay} late"
    row(f"{nodes:,}", *uses, str(len(ordered)), *map(format_milliseconds, times), sent)


def _show_lines(results: dict[int, Measured]) -> None:
    first = next(iter(next(iter(results.values())).cores))
    lines = {first: [each.cores[first] for each in results.values()]}
    if any(len(each.cores) > 1 for each in results.values()):
        lines["All together"] = [sum(each.cores.values()) for each in results.values()]
    heading("The line that fits", "With no nodes", "For each 100 nodes", "R²")
    for name, cores in lines.items():
        slope, intercept = linear_regression(list(results), cores)
        row(name, f"{intercept:.1%}", f"{100 * slope:.1%}", f"{correlation(list(results), cores) ** 2:.3f}")


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.control", description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 250, 500, 1000], help="the sizes")
    parser.add_argument("--sessions", type=int, default=0, help="that run already, for each node")
    parser.add_argument("--browsers", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=20, help="for which leases are asked for")
    parser.add_argument("--leases", type=int, default=300, help="the fewest to time at the largest size")
    parser.add_argument("--rate", type=float, default=2, help="leases a second")
    parser.add_argument("--warm-up", type=float, default=_POLL_SECONDS, help="seconds")
    parser.add_argument("--workers", type=int, default=2, help="on PostgreSQL and Redis")
    parser.add_argument("--no-lone-server", action="store_true", help="leave out the run on SQLite")
    return parser.parse_args()


if __name__ == "__main__":
    main()
