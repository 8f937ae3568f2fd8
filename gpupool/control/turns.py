"""Lets the server's routine work make way for requests, and above all for those that ask for a lease."""

import asyncio
import heapq
import itertools
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 0.1  # for which one piece of routine work stands aside, in all
_TURN_SECONDS = 0.001
# A real pause, since a request needs many rounds of the loop, and its threads need the interpreter.
_PAUSE_SECONDS = 0.002
_HEAD_START_SECONDS = 0.25  # of urgent work, in the line for a lock

_urgent: set[object] = set()
_is_urgent = ContextVar("is_urgent", default=False)


@contextmanager
def urgently() -> Iterator[None]:
    _urgent.add(work := object())
    before = _is_urgent.set(True)
    try:
        yield
    finally:
        _is_urgent.reset(before)
        _urgent.remove(work)


class Lock:
    """Urgent work passes those who have not waited long."""

    def __init__(self) -> None:
        self._is_held = False
        self._waiting: list[tuple[float, int, asyncio.Future[None]]] = []
        self._numbers = itertools.count()

    async def __aenter__(self) -> None:
        if not self._is_held:
            self._is_held = True
            return
        since, turn = time.monotonic() - _HEAD_START_SECONDS * _is_urgent.get(), asyncio.Future[None]()
        heapq.heappush(self._waiting, (since, next(self._numbers), turn))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # its turn had just come
                self._hand_on()
            raise

    async def __aexit__(self, *error: object) -> None:
        self._hand_on()

    def _hand_on(self) -> None:
        while self._waiting:
            if not (turn := heapq.heappop(self._waiting)[-1]).cancelled():
                turn.set_result(None)
                return
        self._is_held = False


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
