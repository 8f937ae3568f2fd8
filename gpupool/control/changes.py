"""Wakes the long polls and websockets that wait for something to change. For the server's loop only."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ANYTHING = "*"  # every other topic is a session's id


class Watch:
    def __init__(self) -> None:
        self.changed = asyncio.Event()

    async def wait(self, seconds: float) -> None:
        """Returns at once if there was a change since the last wait, so none is missed while reading."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.changed.wait()
        self.changed.clear()


class Changes:
    def __init__(self) -> None:
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)
        self._count = 0
        self.closed = False

    @contextmanager
    def watch(self, topic: str = ANYTHING) -> Iterator[Watch]:
        watch = Watch()
        self._watches[topic].add(watch)
        try:
            yield watch
        finally:
            self._watches[topic].remove(watch)
            if not self._watches[topic]:
                del self._watches[topic]

    async def next_after(self, seen: int, seconds: float) -> int:
        """For one who cannot hold a watch. Returns what to give as `seen` the next time."""
        if seen == self._count:
            with self.watch() as watch:
                await watch.wait(seconds)
        return self._count

    def announce(self, *topics: str) -> None:
        self._count += 1
        for topic in {ANYTHING, *topics}:
            for watch in self._watches.get(topic, ()):
                watch.changed.set()

    def close(self) -> None:
        """Tells everyone who waits that the server is stopping."""
        self.closed = True
        self.announce(*self._watches)
