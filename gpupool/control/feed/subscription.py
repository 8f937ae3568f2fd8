"""The messages that wait for one browser."""

import asyncio
from collections import deque
from collections.abc import Callable

from gpupool.wire.api import User

MOST_MESSAGES = 100
MOST_CHARACTERS = 4 << 20


class Subscription:
    """One that falls behind loses its messages, and is given a snapshot once it reads again."""

    def __init__(self, user: User, ask_for_snapshot: Callable[[], None]) -> None:
        self.user = user
        # Whose sessions alone it sees.
        self.audience = user.username if user.role == "user" else None
        self.is_in_step = False
        self.wants_snapshot = False
        self._ask_for_snapshot = ask_for_snapshot
        self._messages: deque[str] = deque()
        self._arrived = asyncio.Event()

    async def next(self) -> str:
        while not self._messages:
            if not self.is_in_step:
                self.wants_snapshot = True
                self._ask_for_snapshot()
            self._arrived.clear()
            await self._arrived.wait()
        return self._messages.popleft()

    def start_with(self, snapshot: str) -> None:
        self.is_in_step, self.wants_snapshot = True, False
        self.put(snapshot)

    def put(self, message: str) -> None:
        if len(self._messages) >= MOST_MESSAGES or sum(map(len, self._messages)) > MOST_CHARACTERS:
            self.fall_behind()
        else:
            self._messages.append(message)
            self._arrived.set()

    def fall_behind(self) -> None:
        self._messages.clear()
        self.is_in_step = False
        self._arrived.set()
