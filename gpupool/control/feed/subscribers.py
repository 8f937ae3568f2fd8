"""The browsers that follow one copy of the feed's rows."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from gpupool.control.feed.messages import Messages, Tables
from gpupool.control.feed.subscription import Subscription
from gpupool.wire.api import User
from gpupool.wire.events import EventView
from gpupool.wire.feed import HEARTBEAT_SECONDS, Topic

# The next round may be too late for a heartbeat.
_QUIET_SECONDS = HEARTBEAT_SECONDS / 2


class Subscribers:
    def __init__(
        self, tables: Tables, owner: Callable[[str], str], ask_for_snapshot: Callable[[], None]
    ) -> None:
        self._tables = tables
        self._owner = owner
        self._ask_for_snapshot = ask_for_snapshot
        self._sent_at: dict[Subscription, float] = {}

    def __bool__(self) -> bool:
        return bool(self._sent_at)

    @contextmanager
    def subscription(self, user: User) -> Iterator[Subscription]:
        subscription = Subscription(user, self._ask_for_snapshot)
        self._sent_at[subscription] = 0.0
        try:
            yield subscription
        finally:
            del self._sent_at[subscription]

    @property
    def newcomers(self) -> list[Subscription]:
        return [each for each in self._sent_at if each.wants_snapshot]

    @property
    def any_in_step(self) -> bool:
        return any(each.is_in_step for each in self._sent_at)

    def start_over(self) -> None:
        for each in self._sent_at:
            each.fall_behind()

    def send_changes(self, events: list[EventView], topics: list[Topic]) -> None:
        changes, now = Messages("changes", self._tables, self._owner), time.monotonic()
        encoded: dict[str | None, str] = {}
        for each, sent_at in self._sent_at.items():
            if not each.is_in_step:
                continue
            audience = each.audience
            seen = [event for event in events if audience is None or event.user in (None, audience)]
            if now - sent_at > _QUIET_SECONDS or seen or topics or changes.has_rows(audience):
                if audience not in encoded:
                    encoded[audience] = changes.encode(audience, seen, topics)
                each.put(encoded[audience])
                self._sent_at[each] = now

    async def send_snapshots(
        self, newcomers: list[Subscription], recent_events: Mapping[str | None, list[EventView]]
    ) -> None:
        snapshots = Messages("snapshot", self._tables, self._owner)
        for each in newcomers:
            await asyncio.sleep(0)
            each.start_with(snapshots.encode(each.audience, recent_events[each.audience], [], each.user))
