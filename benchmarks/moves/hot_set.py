"""Moves of hot_set.cu, and of timed_steps.cu, which has its shape and tells more."""

import time
from pathlib import Path

from benchmarks.moves.program import Failed, Program
from benchmarks.moves.stepper import Stepper
from benchmarks.moves.timing import OWN_CLOCK, PauseTable, own_clock_cells, run_for, time_move
from benchmarks.moves.watching import REPORTED, move
from benchmarks.moves.workbench import Part, Workbench
from benchmarks.pool import figures
from benchmarks.tables import heading, row

SECONDS = 6
LEAD_SECONDS = 0.3
FEW_LAUNCHES = 1000
# Little to copy and a nap at each step, or the launches made during the move would outnumber the few.
AGE_MIB, AGE_NAP_MS = 128, 2


def longest_step_ms(hot_set: Program) -> float:
    """Waits for its end."""
    result = figures("".join(hot_set.read_line() for _ in range(3)))
    if result["wrong_words"]:
        raise Failed(f"hot_set.cu found {result['wrong_words']:.0f} WRONG WORDS")
    return result["longest_ms"]


def check_words(*steppers: Stepper) -> None:
    if wrong := max(count for stepper in steppers for count in stepper.values):
        raise Failed(f"timed_steps.cu found {wrong} WRONG WORDS")


def _moved_run(program: Path, unmoved_ms: float) -> list[str]:
    with Program("remote", program, SECONDS) as hot_set:
        hot_set.read_line()  # its memory is filled
        time.sleep(LEAD_SECONDS)
        watched = move(hot_set)
        longest_ms = longest_step_ms(hot_set)
    if watched.done_at - watched.asked_at - (watched.result.pause_ms or 0) / 1e3 > SECONDS - LEAD_SECONDS:
        raise Failed(
            f"its {SECONDS} s of steps may have ended before the pause: {'; '.join(watched.cells())}"
        )
    return [*own_clock_cells(longest_ms, unmoved_ms), *watched.cells()]


def pause(bench: Workbench) -> Part:
    program = bench.program("hot_set")
    yield
    with Program("remote", program, SECONDS) as unmoved:
        unmoved.read_line()
        unmoved_ms = longest_step_ms(unmoved)
    heading("`hot_set.cu`", *OWN_CLOCK, *REPORTED)
    for number in range(1, bench.moves + 1):
        row(f"Move {number}", *_moved_run(program, unmoved_ms))


def speed(bench: Workbench) -> Part:
    command = (bench.program("timed_steps"), bench.held_mib)
    yield
    with Stepper("remote", *command) as moved, Stepper("local", *command) as local:
        for stepper in (moved, local):
            stepper.take(100)
        at_home = run_for(local, 1)
        table = PauseTable(f"`timed_steps.cu`, {bench.held_mib / 1024:g} GiB", run_for(moved, 2))
        table.add(time_move("A move", moved))
        table.print_speeds(at_home)
        check_words(moved, local)


def age(bench: Workbench) -> Part:
    program = bench.program("timed_steps")
    with (
        Stepper("remote", program, AGE_MIB, FEW_LAUNCHES, AGE_NAP_MS) as young,
        Stepper("remote", program, AGE_MIB, bench.many_launches, AGE_NAP_MS) as old,
    ):
        young.wait_until_ready()
        old.wait_until_ready()
        yield
        young.take(1)
        old.take(1)
        table = PauseTable(f"`timed_steps.cu`, {AGE_MIB} MiB", run_for(old, 1))
        for stepper, launches in ((young, FEW_LAUNCHES), (old, bench.many_launches)):
            table.add(time_move(f"After {launches:,} launches", stepper, lead=0))
        check_words(young, old)
