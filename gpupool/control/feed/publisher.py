"""Keeps the boards current, in rounds, and hands each round's changes to the browsers.

With no browser it follows the ledger alone, and slowly: reading all of that would keep the first waiting.
"""

import asyncio
import logging
import time
from contextlib import AbstractContextManager, suppress
from itertools import islice

from gpupool.control.controller import Controller
from gpupool.control.database import query
from gpupool.control.feed import stored
from gpupool.control.feed.messages import OF_NODES, OF_SESSIONS
from gpupool.control.feed.node_board import NodeBoard
from gpupool.control.feed.session_board import SessionBoard
from gpupool.control.feed.subscribers import Subscribers
from gpupool.control.feed.subscription import Subscription
from gpupool.control.ledger.effects import Effects
from gpupool.control.turns import in_turns, stand_aside
from gpupool.wire.api import User
from gpupool.wire.feed import Topic

log = logging.getLogger(__name__)

READINGS_SECONDS = 0.4
IDLE_SECONDS = 2.0
RETRY_SECONDS = 1.0
_BURST_SECONDS = 0.05  # changes that come closer together than this share a round
# In a large pool, a round that has read sessions is followed by a longer rest.
_REST_A_NODE, _LONGEST_REST = 0.00015, 0.3
_ROWS_IN_A_ROUND = 250  # of sessions, and of nodes


class Publisher:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._nodes = NodeBoard()
        self._sessions = SessionBoard()
        tables = {name: getattr(self._nodes, name) for name in OF_NODES}
        tables |= {name: getattr(self._sessions, name) for name in OF_SESSIONS}
        self._subscribers = Subscribers(tables, self._sessions.owner, self._ask_for_snapshot)
        self._asked_for_snapshot = asyncio.Event()
        # To be read afresh, in this order.
        self._stale_sessions: dict[str, None] = {}
        self._stale_nodes: dict[str, None] = {}
        self._topics: set[Topic] = set()
        self._marks: stored.Marks | None = None
        self._is_loaded = False
        self._readings_due = 0.0
        self._rest = _BURST_SECONDS
        controller.books.readers.append(self._note)

    def subscription(self, user: User) -> AbstractContextManager[Subscription]:
        return self._subscribers.subscription(user)

    async def run(self) -> None:
        with self._controller.changes.watch() as watch:
            while True:
                await stand_aside()
                try:
                    await self.publish()
                except Exception:
                    # Browsers get no heartbeat meanwhile, so they do not take old rows for fresh.
                    log.exception("could not bring the panel's feed up to date")
                    await asyncio.sleep(RETRY_SECONDS)
                if not self._subscribers:
                    await self._idle()
                elif not self._is_behind:
                    await asyncio.sleep(self._rest)
                    await watch.wait(self._readings_due - time.monotonic())

    async def publish(self) -> None:
        """One round."""
        if not self._is_loaded:
            await self._load()
        self._asked_for_snapshot.clear()
        newcomers = self._subscribers.newcomers
        topics, self._topics = self._topics, set()
        try:
            found = await self._read({each.audience for each in newcomers})
        except Exception:
            self._topics |= topics
            raise
        rest = _REST_A_NODE * len(self._nodes.nodes.rows) if found.sessions else 0
        self._rest = min(max(_BURST_SECONDS, rest), _LONGEST_REST)
        if found.changed_people:
            topics.add("people")
        is_due = bool(self._subscribers) and time.monotonic() >= self._readings_due
        await self._update(found, with_readings=is_due or bool(newcomers))
        self._subscribers.send_changes(found.events, sorted(topics))
        self._nodes.forget_changes()
        self._sessions.forget_changes()
        await self._subscribers.send_snapshots(newcomers, found.recent_events)

    @property
    def _is_behind(self) -> bool:
        return max(len(self._stale_sessions), len(self._stale_nodes)) >= _ROWS_IN_A_ROUND

    def _note(self, effects: Effects) -> None:
        self._stale_sessions |= dict.fromkeys(effects.changed_sessions | effects.reworded_sessions)
        self._stale_nodes |= dict.fromkeys(effects.changed_nodes)
        if effects.changed_rules or effects.changed_rule_log:
            self._topics.add("rules")

    def _ask_for_snapshot(self) -> None:
        self._asked_for_snapshot.set()
        self._controller.changes.announce()

    async def _idle(self) -> None:
        while not (self._subscribers or self._is_behind):
            with suppress(TimeoutError):
                async with asyncio.timeout(IDLE_SECONDS):
                    await self._asked_for_snapshot.wait()
            self._asked_for_snapshot.clear()
            if self._stale_sessions or self._stale_nodes:
                return

    async def _load(self) -> None:
        sessions, nodes = await query(stored.everything)
        self._note(Effects(changed_sessions=set(sessions), changed_nodes=set(nodes)))
        for _ in range(0, max(len(self._stale_sessions), len(self._stale_nodes)), _ROWS_IN_A_ROUND):
            await self._update(await self._read(set()), with_readings=False)
        self._is_loaded = True

    async def _read(self, audiences: set[str | None]) -> stored.Stored:
        sessions, nodes = _take(self._stale_sessions), _take(self._stale_nodes)
        is_followed = self._subscribers.any_in_step
        try:
            found = await query(stored.read, sessions, nodes, self._marks if is_followed else None, audiences)
        except Exception:
            self._note(Effects(changed_sessions=set(sessions), changed_nodes=set(nodes)))
            raise
        self._marks = found.marks
        return found

    async def _update(self, found: stored.Stored, with_readings: bool) -> None:
        reports, progress = self._controller.presence.reports(), self._controller.progress()
        facts = dict(self._controller.presence.facts)
        self._nodes.learn_nodes(found.nodes)
        self._nodes.learn_leases(found.leases)
        self._nodes.learn_emptying(self._controller.emptying.gpus)
        self._sessions.learn(found.sessions, progress, reports)
        self._sessions.update_progress(progress)
        if with_readings:
            self._readings_due = time.monotonic() + READINGS_SECONDS
            await self._sessions.update_rates(reports)
        async for node in in_turns(self._nodes.due(reports if with_readings else None)):
            self._nodes.update(node, reports.get(node), facts[node] if node in reports else None)


def _take(stale: dict[str, None]) -> list[str]:
    taken = list(islice(stale, _ROWS_IN_A_ROUND))
    for key in taken:
        del stale[key]
    return taken
