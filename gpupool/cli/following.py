"""Asks for moves, parks or resumes, and waits for their outcomes."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import quote

import typer

from gpupool.cli.move_display import MoveDisplay
from gpupool.cli.move_text import describe, describe_failure, is_open
from gpupool.cli.output import complain, say
from gpupool.errors import PoolError
from gpupool.wire.api import MoveView
from gpupool.wire.http import ControlPlane, PoolUnreachable

T = TypeVar("T")

POLL_SECONDS = 0.05
QUEUED_POLL_SECONDS = 0.25
# A move needs no server once it has begun, so it may well outlast the server's restart.
OUTAGE_SECONDS = 30
INTERRUPTED = 128 + signal.SIGINT


def session_route(session: str) -> str:
    if not (session.strip() and session.isprintable()):
        raise PoolError("name a session by its id or its name, as `gpupool ps` lists them.")
    return f"sessions/{quote(session, safe='')}"


def get_patiently(pool: ControlPlane, route: str, reply: type[T]) -> T:
    deadline = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return pool.get(route, reply)
        except PoolUnreachable:
            if time.monotonic() > deadline:
                raise
            time.sleep(POLL_SECONDS)


def watch(pool: ControlPlane, moves: list[MoveView]) -> Iterator[list[MoveView]]:
    """Their states, the last time with all of them ended."""
    yield moves
    while phases := {move.phase for move in moves if is_open(move)}:
        time.sleep(QUEUED_POLL_SECONDS if phases == {"queued"} else POLL_SECONDS)
        moves = [
            get_patiently(pool, f"moves/{move.id}", MoveView) if is_open(move) else move for move in moves
        ]
        yield moves


def cancel_all(pool: ControlPlane, moves: list[MoveView]) -> None:
    """One that has ended meanwhile is left to tell its outcome."""
    for move in filter(is_open, moves):
        try:
            pool.tell(f"moves/{move.id}/cancel", {})
        except PoolError:
            if is_open(pool.get(f"moves/{move.id}", MoveView)):
                raise


def carry_out(pool: ControlPlane, ask: Callable[[], list[MoveView]]) -> None:
    """Shows what `ask` starts until it has ended, and exits with 0 only if all is done. Ctrl-C cancels it."""
    cancelled = False
    with deferred_interrupt() as interrupted, MoveDisplay() as display:
        for moves in watch(pool, ask()):
            for move in moves:
                display.show(move, f"vGPU {move.vgpu}")
            if interrupted() and not cancelled:
                cancelled = True
                cancel_all(pool, moves)
    for move in moves:
        if move.state == "done":
            say(("It was too late to cancel. " if cancelled else "") + describe(move))
        else:
            complain(describe_failure(move))
    if any(move.state != "done" for move in moves):
        raise typer.Exit(INTERRUPTED if cancelled else 1)


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Yields whether Ctrl-C has been pressed, so that no request is cut short by it. A second one leaves."""
    presses = 0

    def count(number: int, frame: object) -> None:
        nonlocal presses
        presses += 1
        if presses > 1:
            raise KeyboardInterrupt

    former = signal.getsignal(signal.SIGINT)
    if former != signal.SIG_IGN:  # as it is in a script's background job
        signal.signal(signal.SIGINT, count)
    try:
        yield lambda: presses > 0
    except KeyboardInterrupt:
        complain("no longer waiting, so the outcome is not known. `gpupool ps` shows it.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGINT, former)
