"""Agents' messages that wait for the database, so that those of other agents need not."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from gpupool.wire.nodes import FromAgent, Report


class Backlog:
    """Each agent's stay in their order. A report replaces one that waits just before it."""

    def __init__(self) -> None:
        self._waiting: dict[str, deque[FromAgent]] = {}  # by key, also while the last is being acted on
        self._turns: asyncio.Queue[str] = asyncio.Queue()

    def __contains__(self, key: str) -> bool:
        return key in self._waiting

    def add(self, key: str, message: FromAgent) -> None:
        if key not in self._waiting:
            self._waiting[key] = deque()
            self._turns.put_nowait(key)
        waiting = self._waiting[key]
        if waiting and isinstance(message, Report) and isinstance(waiting[-1], Report):
            waiting.pop()
        waiting.append(message)

    async def work_off(self, act: Callable[[str, FromAgent], Awaitable[None]]) -> None:
        while True:
            key = await self._turns.get()
            await act(key, self._waiting[key].popleft())
            if self._waiting[key]:
                self._turns.put_nowait(key)
            else:
                del self._waiting[key]
