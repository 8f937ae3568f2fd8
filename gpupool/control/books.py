"""Makes changes to the ledger one at a time, and then has their effects."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from django.db import OperationalError, transaction

from gpupool.control.changes import Changes
from gpupool.control.ledger.effects import Effects
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.members import Members
from gpupool.control.presence import Presence
from gpupool.control.readings import Readings
from gpupool.control.turns import Lock, in_turns
from gpupool.control.writers import in_line
from gpupool.wire.nodes import Revoke

P = ParamSpec("P")
T = TypeVar("T")

Write = Callable[[Callable[[], Any]], Awaitable[Any]]  # does that in a thread that has a database connection

# For so long, a GPU whose agent has refused a lease is not offered again.
REFUSED_SECONDS = 3.0


class Books:
    def __init__(
        self,
        send: Callable[[str, Revoke], Awaitable[None]],
        members: Members,
        presence: Presence,
        changes: Changes,
        clock: Callable[[], float],
        write: Write,
    ) -> None:
        self.readings = Readings()
        self.snapshot = Snapshot(self.readings, clock)
        self.changed = asyncio.Event()  # so that something may now be able to start or move
        self.readers: list[Callable[[Effects], None]] = [self.snapshot.note]  # told of each commit
        self._send = send
        self._members = members
        self._presence = presence
        self._changes = changes
        self._clock = clock
        self._write = write
        self._refused: dict[str, tuple[float, str]] = {}
        self._owed: deque[Callable[[], Awaitable[None]]] = deque()
        self._writing = Lock()

    async def commit(
        self, change: Callable[Concatenate[Effects, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """In one transaction, which a caller that is cancelled does not stop half-way."""
        return await asyncio.shield(self._commit(lambda: lambda effects: change(effects, *args, **kwargs)))

    async def decide(
        self, change: Callable[Concatenate[Effects, Snapshot, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """The same, for a change that needs the pool as it stands."""

        def prepare() -> Callable[[Effects], T]:
            joined, online = set(self._members.key_of), self._presence.reports()
            oldest = self._clock() - REFUSED_SECONDS
            self._refused = {gpu: refusal for gpu, refusal in self._refused.items() if refusal[0] > oldest}
            self.snapshot.avoided = {gpu: reason for gpu, (_, reason) in self._refused.items()}

            def refresh_and_change(effects: Effects) -> T:
                self.snapshot.refresh(joined, online)
                return change(effects, self.snapshot, *args, **kwargs)

            return refresh_and_change

        return await asyncio.shield(self._commit(prepare))

    async def insist(
        self, change: Callable[Concatenate[Effects, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """For a change that gives room back. If the database fails, as on a full disk, it is made later."""
        try:
            await self.commit(change, *args, **kwargs)
        except OperationalError:
            self._owed.append(lambda: self.insist(change, *args, **kwargs))
            raise

    async def catch_up(self) -> None:
        while self._owed:
            await self._owed.popleft()()

    async def take_gauges(self) -> None:
        """A node at a time, so that no decision has to wait for it."""
        async for _ in in_turns(range(self.snapshot.gauges_due())):
            async with self._writing:
                self.snapshot.take_next_gauges()

    def avoid(self, gpu: str, reason: str) -> None:
        self._refused[gpu] = (self._clock(), reason)

    async def _commit(self, prepare: Callable[[], Callable[[Effects], T]]) -> T:
        effects = Effects()
        # Held while sending, so that an agent hears of a lease's end before its room is granted again.
        async with self._writing:
            result: T = await self._write(partial(_in_a_transaction, prepare(), effects))
            for note in self.readers:
                note(effects)
            for node, lease in effects.revoked:
                await self._send(node, Revoke(lease))
        if effects.changed_sessions or effects.changed_nodes or effects.changed_rules:
            self._changes.announce(*effects.changed_sessions)
            if not effects.only_takes_room:
                self.changed.set()
        elif effects.reworded_sessions or effects.changed_rule_log or effects.new_events:
            self._changes.announce()
        return result


def _in_a_transaction(change: Callable[[Effects], T], effects: Effects) -> T:
    with in_line():
        return transaction.atomic(change)(effects)
