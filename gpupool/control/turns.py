"""Lets the server's routine work make way for requests, and above all for those that ask for a lease."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 0.1  # for which one piece of routine work stands aside, in all
_TURN_SECONDS = 0.001
# A real pause, since a request needs many rounds of the loop, and its threads need the interpreter.
_PAUSE_SECONDS = 0.002

_urgent: set[object] = set()


@contextmanager
def urgently() -> Iterator[None]:
    _urgent.add(work := object())
    try:
        yield
    finally:
        _urgent.remove(work)


async def stand_aside(patience: float = PATIENCE_SECONDS) -> float:
    """While anything is urgent. Returns what is left of its patience."""
    deadline = time.monotonic() + patience
    while _urgent and time.monotonic() < deadline:
        await asyncio.sleep(2 * _PAUSE_SECONDS)
    return deadline - time.monotonic()


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    ends, patience = time.perf_counter() + _TURN_SECONDS, PATIENCE_SECONDS
    for item in items:
        if time.perf_counter() > ends:
            await asyncio.sleep(_PAUSE_SECONDS)
            patience = await stand_aside(patience)
            ends = time.perf_counter() + _TURN_SECONDS
        yield item
