"""Asks the pool for a move, and notes when each phase is seen."""

import time
from dataclasses import dataclass

from benchmarks.moves.program import Failed, Program
from gpupool.client.credentials import signed_in_pool
from gpupool.wire.api import MoveRequest, MoveView

POLL_SECONDS = 0.025
PATIENCE = 120
REPORTED = ("Pause, as reported", "Estimate", "Sent", "Rate", "Whole move")


@dataclass
class Watched:
    asked_at: float
    sightings: list[tuple[float, MoveView]]

    @property
    def done_at(self) -> float:
        return self.sightings[-1][0]

    @property
    def result(self) -> MoveView:
        return self.sightings[-1][1]

    def copying(self) -> tuple[float, float]:
        """When memory was copied ahead. The phase `paused` is reported late, so the end is worked out."""
        end = self.asked_at + ((self.result.duration_ms or 0) - (self.result.pause_ms or 0)) / 1e3
        return next((at for at, view in self.sightings if view.phase == "copying"), end), end

    def cells(self) -> list[str]:
        """For the columns of REPORTED."""
        result = self.result
        return [
            f"{result.pause_ms or 0:,.1f} ms",
            f"{result.estimated_pause_ms or 0:,.0f} ms",
            f"{(result.bytes or 0) / 2**30:.2f} GiB",
            f"{result.rate / 1e9:.1f} GB/s" if result.rate else "none",
            f"{self.done_at - self.asked_at:.2f} s",
        ]


def follow(view: MoveView, asked_at: float) -> Watched:
    pool, watched = signed_in_pool(), Watched(asked_at, [(time.monotonic(), view)])
    while view.state in ("pending", "running"):
        if time.monotonic() - asked_at > PATIENCE:
            raise Failed(f"a {view.kind} did not end within {PATIENCE} s. Its phase was {view.phase}")
        time.sleep(POLL_SECONDS)
        view = pool.get(f"moves/{view.id}", MoveView)
        watched.sightings.append((time.monotonic(), view))
    if view.state != "done":
        raise Failed(f"a {view.kind} from {view.source} failed: {view.reason}")
    return watched


def move(program: Program, to: str = "local", copy_all: bool = False) -> Watched:
    pool, asked_at = signed_in_pool(), time.monotonic()
    request = MoveRequest(to, copy_all=copy_all)
    return follow(pool.post(f"sessions/{program.session}/moves", request, MoveView), asked_at)
