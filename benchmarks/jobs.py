"""A running job of workloads/models.py, which takes steps when it is told to."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import product

from benchmarks.pool import WAYS, WORKLOADS

JOBS = ("gpt2_train", "resnet_train", "gpt2_decode")
PREFIXES = {**WAYS, "remote, 200 µs added": ["env", "GPUPOOL_LINK_DELAY_US=200", *WAYS["remote"]]}
PYTHON = os.environ.get("GPUPOOL_TEST_PYTHON", sys.executable)
DRIVER = WORKLOADS / "take_turns.py"


class JobFailed(Exception):
    pass


@dataclass
class Turn:
    pid: int
    ms: list[float]
    values: list[float]
    round_trips: int
    earlier_round_trips: int


class Job:
    def __init__(self, name: str, way: str, environment: dict[str, str] | None = None) -> None:
        self.name, self.way = name, way
        self.pid = 0  # the program's own, once it has answered
        self.values: list[float] = []
        command = [*PREFIXES[way], PYTHON, str(DRIVER), name]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | (environment or {})
        )

    def ask(self, steps: int) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"%d\n" % steps)

    def answer(self) -> Turn:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise JobFailed(f"{self.name} ({self.way}) ended with status {self._process.wait()}")
        turn = Turn(**json.loads(line))
        self.pid = turn.pid
        self.values += turn.values
        return turn

    def take(self, steps: int) -> Turn:
        self.ask(steps)
        return self.answer()

    def end(self) -> None:
        self._process.terminate()
        self._process.communicate()


@contextmanager
def running(names: Iterable[str], ways: Iterable[str]) -> Iterator[list[Job]]:
    """Each job in each way."""
    with ExitStack() as stack:
        jobs = []
        for name, way in product(names, ways):
            jobs.append(Job(name, way))
            stack.callback(jobs[-1].end)
        yield jobs


def take_at_once(jobs: list[Job], steps: int) -> None:
    for job in jobs:
        job.ask(steps)
    for job in jobs:
        job.answer()


def has_libraries() -> bool:
    look = "import importlib.util as u; assert all(map(u.find_spec, ['torchvision', 'transformers']))"
    return subprocess.run([PYTHON, "-c", look], capture_output=True).returncode == 0
