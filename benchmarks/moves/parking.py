"""How long a program takes to park, and how long its next step then waits."""

import time

from benchmarks.moves.hot_set import check_words
from benchmarks.moves.stepper import Stepper
from benchmarks.moves.watching import follow
from benchmarks.moves.workbench import Part, Workbench
from benchmarks.tables import heading, row
from gpupool.client.credentials import signed_in_pool
from gpupool.wire.api import MoveView, ParkRequest, SessionView


def _cells(title: str, seconds: float, view: MoveView) -> list[str]:
    size = view.bytes or 0
    return [title, f"**{seconds:.2f} s**", f"{size / 2**30:.2f} GiB", f"{size / seconds / 1e9:.1f} GB/s"]


def park_and_resume(bench: Workbench) -> Part:
    program, pool = bench.program("timed_steps"), signed_in_pool()
    yield
    # It is idle when it is parked. A busy one would resume at once, and the two times would be one.
    with Stepper("remote", program, bench.held_mib) as stepper:
        stepper.take(100)
        heading(f"`timed_steps.cu`, {bench.held_mib / 1024:g} GiB", "Took", "Sent", "Rate")
        asked_at = time.monotonic()
        (view,) = pool.post(f"sessions/{stepper.session}/park", ParkRequest(), list[MoveView])
        parked = follow(view, asked_at)
        row(*_cells(f"Park, from {view.source}", parked.done_at - asked_at, parked.result))

        seconds = stepper.take(1).longest_ms() / 1e3
        view = pool.get(f"sessions/{stepper.session}", SessionView).moves[-1]
        resumed = follow(view, time.monotonic()).result
        row(*_cells(f"Its next step, which resumes it on {resumed.destination}", seconds, resumed))
        check_words(stepper)
