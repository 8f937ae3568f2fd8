"""A workload that takes steps on order, and stamps each with CLOCK_MONOTONIC, which all processes share.

An order is a line: a number of steps, or `go`, for steps until the next line. The answer is a `Turn` in JSON.
"""

import json
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from benchmarks.moves.program import PATIENCE, Program, Way

# PyTorch's start, or ten million launches, beside all the others.
STARTING_PATIENCE = 150


@dataclass
class Turn:
    stamps: list[float]  # its start, and each step's end
    values: list[Any]

    def longest_ms(self, since: float = 0) -> float:
        return max(end - start for start, end in pairwise(self.stamps) if end > since) * 1e3

    def speed(self, start: float = 0, end: float = float("inf")) -> float | None:
        """In steps a second. A step that lies partly between the two times counts in part."""
        start, end = max(start, self.stamps[0]), min(end, self.stamps[-1])
        return (self._steps_by(end) - self._steps_by(start)) / (end - start) if end > start else None

    def last_stamp_by(self, moment: float) -> float:
        return self.stamps[max(bisect_right(self.stamps, moment) - 1, 0)]

    def _steps_by(self, moment: float) -> float:
        step = min(bisect_right(self.stamps, moment), len(self.stamps) - 1) - 1
        start, end = self.stamps[step : step + 2]
        return step + (moment - start) / (end - start)


class Stepper(Program):
    def __init__(self, way: Way, *command: object) -> None:
        super().__init__(way, *command)
        self.values: list[Any] = []
        self.steps = 0

    def answer(self, patience: float = PATIENCE) -> Turn:
        turn = Turn(**json.loads(self.read_line(patience)))
        self.values += turn.values
        self.steps += len(turn.stamps) - 1
        return turn

    def take(self, steps: int) -> Turn:
        self.tell(steps)
        return self.answer()

    def wait_until_ready(self) -> None:
        self.tell(0)
        self.answer(STARTING_PATIENCE)

    def go(self) -> None:
        self.tell("go")

    def stop(self) -> Turn:
        self.tell("stop")
        return self.answer()


def take_together(steppers: list[Stepper], steps: int) -> None:
    for stepper in steppers:
        stepper.tell(steps)
    for stepper in steppers:
        stepper.answer()
