"""Notices nodes going offline and coming back, for the log of events."""

import asyncio
import logging
from collections.abc import Iterable

from gpupool.control.books import Books
from gpupool.control.ledger import node_events
from gpupool.control.presence import Presence, Reports

log = logging.getLogger(__name__)

CALL_SECONDS = 0.5
# After the server's start, agents take a while to find it again. Until then, none counts as having been away.
RECONNECT_SECONDS = 30.0


class RollCall:
    def __init__(self, presence: Presence, books: Books, joined: Iterable[str]) -> None:
        self._presence = presence
        self._books = books
        self._online: Reports = {}
        self._unheard = set(joined)  # since the server's start
        self._away: set[str] = set()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(CALL_SECONDS)
            try:
                await self.call()
            except Exception:
                log.exception("could not record which nodes are online")

    async def call(self) -> None:
        online = self._presence.reports()
        if back := self._away.intersection(online):
            await self._books.commit(node_events.came_back, back)
            self._away -= back
        if gone := {node: report for node, report in self._online.items() if node not in online}:
            await self._books.commit(node_events.went_offline, gone)
            self._away.update(gone)
        self._online = online
        self._unheard.difference_update(online)
        overdue = {
            node
            for node in self._unheard
            if not (self._presence.latest(node) or self._presence.awaited(node, RECONNECT_SECONDS))
        }
        self._unheard -= overdue
        self._away |= overdue
