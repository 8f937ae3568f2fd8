"""The PyTorch jobs' slowdown against a link's delay and rate, as a table and a plot."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from benchmarks.emulated_link import EmulatedLink
from benchmarks.jobs import Job
from benchmarks.link_plot import Slowdowns, plot
from benchmarks.models import WARM_UP, attempt, require_native_values
from benchmarks.tables import heading, row

DELAYS_MS = (0, 1, 5, 10, 20)
MEGABITS = {"unlimited": 0, "10 Gbit/s": 10_000, "1 Gbit/s": 1000}
ROUNDS = 3
STEPS_A_TURN = 3


class Pair:
    """A job natively and remotely. Its start makes many round trips, so the link is slowed only after it."""

    def __init__(self, name: str, folder: Path, stack: ExitStack) -> None:
        self._link = EmulatedLink(folder / name, stack)
        self._jobs = Job(name, "native"), Job(name, "remote", self._link.environment)
        self._trips_to_start = 0
        for job in self._jobs:
            stack.callback(job.end)
            job.ask(WARM_UP)

    def await_warm_up(self) -> None:
        _, turn = (job.answer() for job in self._jobs)
        self._trips_to_start = turn.earlier_round_trips + turn.round_trips

    def measure(self, slowdowns: Slowdowns) -> None:
        ratios: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        for _, rate, delay in product(range(ROUNDS), MEGABITS, DELAYS_MS):
            self._link.change(delay, MEGABITS[rate])
            natively, remotely = (median(job.take(STEPS_A_TURN).ms) for job in self._jobs)
            ratios[rate, delay].append(remotely / natively)
        native, remote = self._jobs
        require_native_values(native, [remote])
        curves = {rate: {delay: median(ratios[rate, delay]) for delay in DELAYS_MS} for rate in MEGABITS}
        slowdowns[native.name] = curves
        for rate, curve in curves.items():
            cells = (f"{ratio:.2f}x" for ratio in curve.values())
            row(f"`{native.name}`", rate, *cells, f"{self._trips_to_start:,}")


def report(names: Sequence[str], picture: Path | None) -> bool:
    delays = (f"{delay} ms" for delay in DELAYS_MS)
    heading("step time against native", "link", *delays, f"round trips up to step {WARM_UP}")
    slowdowns: Slowdowns = {}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        pairs = [Pair(name, Path(folder), stack) for name in dict.fromkeys(names)]
        warm = [pair for pair in pairs if attempt(pair.await_warm_up)]
        outcomes = [attempt(partial(pair.measure, slowdowns)) for pair in warm]
    if picture and slowdowns:
        picture.write_text(plot(slowdowns))
    return warm == pairs and all(outcomes)
