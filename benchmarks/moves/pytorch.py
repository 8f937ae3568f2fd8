"""Moves of models.py's GPT-2 jobs, against unmoved runs of the same steps."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from benchmarks.jobs import PYTHON
from benchmarks.models import JUDGED_STEP, WARM_UP
from benchmarks.moves.program import Failed, Way
from benchmarks.moves.stepper import Stepper, take_together
from benchmarks.moves.timing import PauseTable, run_for, send_away, time_move
from benchmarks.moves.watching import move
from benchmarks.moves.workbench import Part, Workbench
from benchmarks.pool import WORKLOADS
from benchmarks.tables import heading, row

COMMAND = (PYTHON, WORKLOADS / "timed_steps.py")
UNMOVED_SECONDS = 3
SLOW_STEP_SECONDS = 0.4


@contextmanager
def _started(ways: Sequence[Way], *command: object) -> Iterator[list[Stepper]]:
    """They take no step yet, and so hold little memory while other parts are timed."""
    with ExitStack() as stack:
        jobs = [stack.enter_context(Stepper(way, *command)) for way in ways]
        for job in jobs:
            job.wait_until_ready()
        yield jobs


def _catch_up(jobs: list[Stepper], step: int) -> None:
    for job in jobs:
        job.tell(max(step - job.steps, 0))
    for job in jobs:
        job.answer()


def decode(bench: Workbench) -> Part:
    with _started(("remote", "remote", "local"), *COMMAND, "gpt2_decode") as jobs:
        yield
        moved, remote, local = jobs
        take_together(jobs, WARM_UP)
        at_home = run_for(local, UNMOVED_SECONDS / 2)
        table = PauseTable("`gpt2_decode`", run_for(remote, UNMOVED_SECONDS))
        for number in range(1, bench.moves + 1):
            if number > 1:
                send_away(moved)
            table.add(time_move(f"Move {number}", moved))
        table.print_speeds(at_home)

    # Each step decodes the same prompt greedily, so the unmoved runs need not take as many.
    wanted, *others = remote.values + local.values
    if any(tokens != wanted for tokens in others):
        raise Failed("unmoved runs gave DIFFERENT TOKENS from step to step")
    if wrong := [step for step, tokens in enumerate(moved.values, 1) if tokens != wanted]:
        raise Failed(f"the moved run gave DIFFERENT TOKENS at steps {wrong}")
    print(f"\nAll {len(wanted)} tokens of each of its {moved.steps} steps are the unmoved runs'.", flush=True)


def _move_early(job: Stepper) -> None:
    """Unmoved runs soon drift apart by more than 0.1%, so this fits a move in before the judged step."""
    with ThreadPoolExecutor(1) as thread:
        moving = thread.submit(move, job)
        while not moving.done() and job.steps < JUDGED_STEP - 3:
            job.take(1)
            time.sleep(SLOW_STEP_SECONDS)
        moving.result()
    job.take(JUDGED_STEP - job.steps)


def _print_losses(steps: dict[int, str], moved: Stepper, remote: Stepper, local: Stepper) -> None:
    heading("`gpt2_train`'s loss", "Moved", "Unmoved", "Difference", "Between two unmoved runs")
    for step, title in steps.items():
        loss, wanted, other = (job.values[step - 1] for job in (moved, remote, local))
        differences = f"**{abs(loss / wanted - 1):.3%}**", f"{abs(other / wanted - 1):.3%}"
        row(f"Step {step}, {title}", f"{loss:.6f}", f"{wanted:.6f}", *differences)


def train(bench: Workbench) -> Part:
    with _started(("remote", "remote", "local"), *COMMAND, "gpt2_train") as jobs:
        yield
        moved, remote, local = jobs
        take_together(jobs, WARM_UP)
        at_home = run_for(local, UNMOVED_SECONDS / 2)
        table = PauseTable("`gpt2_train`", run_for(remote, UNMOVED_SECONDS))
        _move_early(moved)
        for number in range(1, bench.moves + 1):
            send_away(moved)
            table.add(time_move(f"Move {number}", moved))
        send_away(moved)
        table.add(time_move("With its free blocks", moved, copy_all=True))
        table.print_speeds(at_home)

        later = table.moves[0].first_step_at_home
        _catch_up([remote, local], later)
        _print_losses({JUDGED_STEP: "after one move", later: "after three"}, moved, remote, local)


def deterministic_train(bench: Workbench) -> Part:
    """With PyTorch's deterministic algorithms, a move must not change a bit."""
    command = ("env", "CUBLAS_WORKSPACE_CONFIG=:4096:8", *COMMAND, "gpt2_train", "deterministic")
    with _started(("remote", "remote"), *command) as jobs:
        yield
        moved, unmoved = jobs
        take_together(jobs, WARM_UP)
        moved.go()
        move(moved)
        moved.stop()
        moved.take(WARM_UP)
        _catch_up([unmoved], moved.steps)

    if moved.values[:WARM_UP] != unmoved.values[:WARM_UP]:
        print(
            "\nDeterministic `gpt2_train` differs between runs before any move, so it shows nothing.",
            flush=True,
        )
    elif moved.values != unmoved.values:
        raise Failed(f"it gave DIFFERENT LOSSES: {moved.values}, and unmoved {unmoved.values}")
    else:
        print(
            f"\nDeterministic `gpt2_train`, moved: all {moved.steps} losses are the unmoved run's.",
            flush=True,
        )
