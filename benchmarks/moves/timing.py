"""Moves a program home in the middle of its steps, and sets its own clock against unmoved runs."""

import time
from dataclasses import dataclass

from benchmarks.moves.program import NODES
from benchmarks.moves.stepper import Stepper, Turn
from benchmarks.moves.watching import REPORTED, Watched, move
from benchmarks.tables import heading, row

SECONDS_AROUND = 1.0
# The old executor's exit takes the GPU's time too.
SETTLING_SECONDS = 0.3
OWN_CLOCK = ("Pause, by its own clock", "Longest step, and unmoved")


@dataclass
class TimedMove:
    title: str
    turn: Turn
    watched: Watched
    last_step: int

    @property
    def first_step_at_home(self) -> int:
        return self.last_step + 1 - max(sum(end > self.watched.done_at for end in self.turn.stamps), 1)


def time_move(
    title: str, stepper: Stepper, copy_all: bool = False, lead: float = SECONDS_AROUND
) -> TimedMove:
    stepper.go()
    time.sleep(lead)
    watched = move(stepper, copy_all=copy_all)
    time.sleep(SETTLING_SECONDS + SECONDS_AROUND)
    return TimedMove(title, stepper.stop(), watched, stepper.steps)


def send_away(stepper: Stepper) -> None:
    """Its first step there is not to count as its speed before the next move."""
    move(stepper, NODES["remote"])
    stepper.take(2)


def run_for(stepper: Stepper, seconds: float) -> Turn:
    stepper.go()
    time.sleep(seconds)
    return stepper.stop()


def own_clock_cells(longest_ms: float, unmoved_ms: float) -> list[str]:
    return [f"**{longest_ms - unmoved_ms:,.1f} ms**", f"{longest_ms:,.1f}, {unmoved_ms:,.1f} ms"]


def _share(speed: float | None, of: float | None) -> str:
    return f"**{speed / of:.0%}**" if speed and of else "not seen"


class PauseTable:
    """Prints each move as it is timed, so that a later failure loses nothing."""

    def __init__(self, name: str, remote: Turn) -> None:
        self._name, self._unmoved_ms = name, remote.longest_ms()
        self.moves: list[TimedMove] = []
        heading(name, *OWN_CLOCK, *REPORTED)

    def add(self, timed: TimedMove) -> None:
        self.moves.append(timed)
        longest_ms = timed.turn.longest_ms(since=timed.watched.asked_at)
        row(timed.title, *own_clock_cells(longest_ms, self._unmoved_ms), *timed.watched.cells())

    def print_speeds(self, local: Turn) -> None:
        titles = (
            "Copying ahead took",
            "Speed meanwhile, against before",
            "From the request on",
            "Afterwards, against a local run",
        )
        heading(self._name, "Steps a second, before", *titles)
        for timed in self.moves:
            turn, watched = timed.turn, timed.watched
            before, (start, end) = turn.speed(end=watched.asked_at), watched.copying()
            before_pause = turn.last_stamp_by(end)  # the step after it holds the pause
            row(
                timed.title,
                f"{before or 0:,.1f}",
                f"{max(end - start, 0):.2f} s",
                _share(turn.speed(start, before_pause), before),
                _share(turn.speed(watched.asked_at, before_pause), before),
                _share(turn.speed(watched.done_at + SETTLING_SECONDS), local.speed()),
            )
