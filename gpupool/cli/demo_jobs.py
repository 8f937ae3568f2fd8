"""Keeps a few jobs coming and going in the demo's pool, so that the panel has something to show.

None is exclusive, so a user's own run finds room on any node, and so does a job that is dragged home.
"""

import time
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from gpupool.cli.demo_job import Job
from gpupool.cli.output import complain
from gpupool.cli.services import stop_all
from gpupool.wire.api import GpuView
from gpupool.wire.http import ControlPlane

NAMES = (
    *("brake-disc", "heat-sink", "solar-panel", "oven-door", "engine-block", "pizza-stone", "battery-pack"),
    *("kiln-wall", "turbine-blade", "copper-pan", "heat-shield", "radiator", "circuit-board"),
)
LIFETIMES = (110, 60, 70, 120, 90, 80, 100)  # in seconds
PLATES = ((64, 4), (96, 2), (32, 12), (64, 1), (48, 6))  # cells on a side, and steps in a round
FEWEST, MOST = 3, 5
# Long enough for the go-home rule to fill a GPU that has come free.
REST_SECONDS = 4
QUEUED_SECONDS = 20
RETRY_SECONDS = 15
# How long a job puts off its end for others to start, which they may never do on a drained node.
OVERTIME_SECONDS = 20


@dataclass
class _Line:
    """Jobs that follow one another."""

    options: list[str]
    head_start: float = 0  # the next is started when the last has so many seconds left
    latest: Job | None = None
    rests_until: float = 0
    is_failing: bool = False

    @property
    def is_remote(self) -> bool:
        """The go-home rule leaves a session on the node that it has named."""
        return "--node" in self.options

    @property
    def is_due(self) -> bool:
        if self.latest is None:
            return time.monotonic() >= self.rests_until
        return self.latest.has_begun and self.latest.seconds_left < self.head_start


def _lines(gpus: list[GpuView]) -> list[_Line]:
    """Where home has one GPU, the second job that names no node starts remotely, and goes home later."""
    lines = [_Line(["--node", "node2"]), _Line([]), _Line(["--memory", "128MiB"])]
    if spare := next((gpu for gpu in gpus if gpu.node == "node3"), None):
        # Two of these do not fit on a GPU, so the next one queues.
        memory = f"{spare.memory_total * 6 // 10 >> 20}MiB"
        return [*lines, _Line(["--node", "node3", "--memory", memory], QUEUED_SECONDS)]
    return [*lines, _Line(["--node", "node2", "--memory", "256MiB"])]


class DemoJobs:
    def __init__(self, pool: ControlPlane, gpus: list[GpuView], logs: Path) -> None:
        self.wrong_answers = 0
        self._pool = pool
        self._logs = logs
        self._lines = _lines(gpus)
        self._jobs: dict[Job, _Line] = {}
        self._names, self._lifetimes, self._plates = cycle(NAMES), cycle(LIFETIMES), cycle(PLATES)

    def tend(self) -> None:
        """To be called a few times a second. It never waits."""
        for job in list(self._jobs):
            if job.alive():
                job.keep_pace(may_end=self._can_do_without(job) or job.overdue_seconds > OVERTIME_SECONDS)
            else:
                self._retire(job)
        for line in self._lines:
            if line.is_due and len(self._jobs) < MOST:
                self._start(line)

    def close(self) -> None:
        stop_all(list(self._jobs))

    def _can_do_without(self, job: Job) -> bool:
        others = [
            line
            for each, line in self._jobs.items()
            if each is not job and each.has_begun and each.seconds_left
        ]
        return len(others) >= FEWEST and any(line.is_remote for line in others)

    def _start(self, line: _Line) -> None:
        taken = {job.name for job in self._jobs}
        name = next(name for name in self._names if name not in taken)
        size, steps = next(self._plates)
        plate, log = ["--size", str(size), "--steps", str(steps)], self._logs / f"{name}.log"
        line.latest = Job(self._pool, name, line.options, plate, next(self._lifetimes), log)
        self._jobs[line.latest] = line

    def _retire(self, job: Job) -> None:
        line, verdict = self._jobs.pop(job), job.verdict
        has_failed = verdict is None and not job.was_killed
        if verdict and verdict.startswith("Wrong"):
            self.wrong_answers += 1
            complain(
                f"{job.title} computed a WRONG ANSWER. {verdict} `gpupool ps --all --json` lists its moves."
            )
        elif has_failed and not line.is_failing:
            complain(f"another job will take the place of {job.name}, which failed: {job.failure()}")
        stop_all([job])
        line.is_failing = has_failed
        if line.latest is job:
            line.latest = None
            line.rests_until = time.monotonic() + (RETRY_SECONDS if has_failed else REST_SECONDS)
