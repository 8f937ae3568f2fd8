"""A web worker's copy of the feed. It follows the controller's as one viewer, for all of its own browsers."""

import asyncio
import logging
import secrets
from contextlib import AbstractContextManager

import msgspec
from msgspec import Raw, Struct

from gpupool.control import event_views
from gpupool.control.database import query
from gpupool.control.failures import Unavailable
from gpupool.control.feed.followers import next_update
from gpupool.control.feed.messages import OF_NODES, OF_SESSIONS
from gpupool.control.feed.publisher import RETRY_SECONDS
from gpupool.control.feed.subscribers import Subscribers
from gpupool.control.feed.subscription import Subscription
from gpupool.control.feed.table import Table
from gpupool.wire.api import User
from gpupool.wire.events import EventView
from gpupool.wire.feed import SENT_EVENTS, Topic

log = logging.getLogger(__name__)

_REMOVED = Raw(b"null")


class _Update(Struct):
    """With its rows left encoded."""

    type: str
    nodes: dict[str, Raw] = {}
    readings: dict[str, Raw] = {}
    sessions: dict[str, Raw] = {}
    rates: dict[str, Raw] = {}
    places: dict[str, Raw] = {}
    events: list[EventView] = []
    changed: list[Topic] = []


class _Owned(Struct):
    user: str


class Mirror:
    def __init__(self) -> None:
        self._tables = {name: Table[Raw]() for name in (*OF_NODES, *OF_SESSIONS)}
        self._owners: dict[str, str] = {}
        self._last_event = 0
        self._is_wanted = asyncio.Event()
        self._subscribers = Subscribers(self._tables, self._owners.__getitem__, self._is_wanted.set)

    def subscription(self, user: User) -> AbstractContextManager[Subscription]:
        return self._subscribers.subscription(user)

    async def run(self) -> None:
        while True:
            if not self._subscribers:
                self._is_wanted.clear()
                await self._is_wanted.wait()
            try:
                await self._follow(secrets.token_hex(8))
            except Exception as error:
                if not isinstance(error, Unavailable):
                    log.exception("could not follow the controller's feed")
                await asyncio.sleep(RETRY_SECONDS)

    async def _follow(self, name: str) -> None:
        """Under a new name, which starts with a snapshot, since an update may have been lost."""
        while self._subscribers:
            self._apply(msgspec.json.decode(await next_update(name), type=_Update))
            if newcomers := self._subscribers.newcomers:
                audiences = {each.audience for each in newcomers}
                recent = await query(_recent_events, audiences, self._last_event)
                await self._subscribers.send_snapshots(newcomers, recent)

    def _apply(self, update: _Update) -> None:
        if update.type == "snapshot":
            self._subscribers.start_over()
            self._last_event = 0
            self._owners.clear()
            for table in self._tables.values():
                table.rows.clear()
        for name, table in self._tables.items():
            for key, row in getattr(update, name).items():
                # A copy, or the row would keep its whole message alive.
                table.put(key, None if row == _REMOVED else row.copy())
        for session, row in update.sessions.items():
            if row != _REMOVED:
                self._owners[session] = msgspec.json.decode(row, type=_Owned).user
        self._last_event = max([self._last_event, *(event.id for event in update.events)])
        self._subscribers.send_changes(update.events, update.changed)
        for session in update.sessions.keys() - self._tables["sessions"].rows.keys():
            self._owners.pop(session, None)
        for table in self._tables.values():
            table.changes.clear()


def _recent_events(audiences: set[str | None], last: int) -> dict[str | None, list[EventView]]:
    """Later ones are still to come as changes."""
    return {
        owner: event_views.newest(event_views.visible(owner).filter(id__lte=last), SENT_EVENTS)[::-1]
        for owner in audiences
    }
