"""Does the waiting and the sending around the ledger: for agents' messages, API requests and timers."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from typing import Concatenate, ParamSpec, TypeVar

from django.contrib.auth.models import User
from django.db import transaction

from gpupool.control import views
from gpupool.control.agent_link import AgentLink
from gpupool.control.changes import Changes
from gpupool.control.database import query
from gpupool.control.failures import NotFound
from gpupool.control.granting import Granting
from gpupool.control.ledger import grants, moves, nodes, sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.members import Members
from gpupool.control.models import Lease
from gpupool.control.presence import OFFLINE_SECONDS, Presence
from gpupool.errors import PoolError
from gpupool.wire import api
from gpupool.wire.nodes import REPORT_SECONDS, FromAgent, GrantAnswer, Report, Revoke, RunSelfTest, ToAgent

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

ORDERS_SECONDS = 20.0


class Controller:
    def __init__(
        self, link: AgentLink, members: Members, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.link = link
        self.presence = Presence(clock)
        self.changes = Changes()
        self._members = members
        self._granting = Granting(self._send, clock)
        self._writing = asyncio.Lock()
        self._joining = asyncio.Lock()

    async def recover(self) -> None:
        """Picks up where the last server stopped. Held leases stand until their agents say otherwise."""
        for node, key in (await query(nodes.keys)).items():
            self._members.add(node, key)
        await self._commit(grants.withdraw_all)

    async def run(self) -> None:
        await asyncio.gather(self._listen(), self._keep_time())

    # What the API asks for

    async def join(self, name: str, key: str) -> None:
        await self._await_reports(self._members.rivals(name, key), OFFLINE_SECONDS)
        async with self._joining:
            for rival in self._members.rivals(name, key):
                if self.presence.latest(rival) or self.presence.awaited(rival, OFFLINE_SECONDS):
                    raise PoolError(
                        f"another agent is online as {name}. Stop it, or give this one another name."
                        if rival == name
                        else f"an agent with the same key is online as {rival}. "
                        "Stop it, or give this one a state folder of its own."
                    )
            await self._commit(nodes.join, name, key)
            self._members.add(name, key)
            self.presence.joined(name)

    async def start_session(self, user: User, request: api.SessionRequest) -> api.Placement:
        await self._await_reports(self._members.key_of, 2 * REPORT_SECONDS)
        offer = await self._commit(grants.offer_session, user, request, self.presence.reports())
        await self._grant(offer)
        return await query(views.placement, offer.session)

    async def start_move(self, session: str, request: api.MoveRequest) -> api.MoveView:
        await self._await_reports(self._members.key_of, 2 * REPORT_SECONDS)
        offer = await self._commit(grants.offer_move, session, request, self.presence.reports())
        await self._grant(offer)
        assert offer.move is not None
        return await query(views.move, offer.move)

    async def orders(self, session: str) -> list[api.MoveOrder]:
        with self.changes.watch(session) as watch:
            await query(sessions.live_session, session)
            orders = await asyncio.shield(self._commit(moves.hand_out, session))
            if orders or self.changes.closed:
                return orders
            await watch.wait(ORDERS_SECONDS)
            return await asyncio.shield(self._commit(moves.hand_out, session))

    async def record_result(self, move: str, result: api.MoveResult) -> None:
        await self._commit(moves.record_result, move, result)

    async def end_session(self, session: str, end: api.SessionEnd) -> None:
        await self._commit(sessions.record_end, session, end)

    async def start_self_test(self, gpu_id: str) -> api.GpuView:
        await self._await_reports(self._members.key_of, 2 * REPORT_SECONDS)
        listed = await query(views.gpus, self.presence.reports())
        if (gpu := next((gpu for gpu in listed if gpu.id == gpu_id), None)) is None:
            raise NotFound(f"there is no GPU {gpu_id[:255]!r}. Name one that `gpupool gpus` lists.")
        if gpu.state == "offline":
            raise PoolError(f"{gpu.node} is offline. Start `gpupool-agent` there, which tests its GPUs.")
        await self._send(gpu.node, RunSelfTest(gpu.uuid))
        return gpu

    # What agents say, and what time does

    async def receive(self, key: str, message: FromAgent) -> None:
        # A connection outlives its admission when another agent takes over the node's name.
        if (node := self._members.node_of.get(key)) is None:
            return
        if isinstance(message, GrantAnswer):
            self._granting.answered(node, message)
        elif flaw := nodes.flaw(message):
            log.warning("ignored a report from %s, because %s", node, flaw)
        else:
            await self._take_report(node, message)

    async def tick(self) -> None:
        if await query(lambda: moves.overdue().exists()):
            await self._commit(moves.fail_overdue)

    async def _listen(self) -> None:
        async for key, message in self.link.messages():
            try:
                await self.receive(key, message)
            except Exception:
                log.exception("could not act on a message from %s", self._members.node_of.get(key))

    async def _keep_time(self) -> None:
        while True:
            await asyncio.sleep(1)
            try:
                await self.tick()
            except Exception:
                log.exception("could not check for overdue moves")

    async def _take_report(self, node: str, report: Report) -> None:
        previous = self.presence.latest(node)
        is_news = previous is None or nodes.inventory(previous) != nodes.inventory(report)
        if is_news:
            await self._commit(nodes.record_inventory, node, report)
        self.presence.heard(node, report)
        if is_news:
            self.changes.announce()
        await self._reconcile(node, set(report.leases))

    async def _reconcile(self, node: str, listed: set[str]) -> None:
        too_new = self._granting.still_new(listed)
        recorded = await query(nodes.open_leases, node)
        for lease in listed - recorded.keys():
            await self._send(node, Revoke(lease))
        held = {lease for lease, state in recorded.items() if state == Lease.State.HELD}
        if gone := held.difference(listed, too_new):
            await self._commit(sessions.leases_gone, gone)

    # Steps that those share

    async def _commit(
        self, change: Callable[Concatenate[Effects, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        effects = Effects()
        # Held while sending, so that an agent hears of a lease's end before its room is granted again.
        async with self._writing:
            result = await query(transaction.atomic(change), effects, *args, **kwargs)
            for node, lease in effects.revoked:
                await self._send(node, Revoke(lease))
        if effects.changed_sessions:
            self.changes.announce(*effects.changed_sessions)
        return result

    async def _grant(self, offer: grants.Offer) -> None:
        try:
            await self._granting.ask(offer.grants)
            await self._commit(grants.confirm, offer)
        except Exception:
            await self._commit(grants.withdraw, offer)
            raise

    async def _send(self, node: str, message: ToAgent) -> None:
        if (key := self._members.key_of.get(node)) is not None:
            await self.link.send(key, message)

    async def _await_reports(self, names: Collection[str], patience: float) -> None:
        """Gives nodes that have not had the time to report yet that time, rather than call them offline."""
        with self.changes.watch() as watch:
            while not self.changes.closed and any(self.presence.awaited(name, patience) for name in names):
                await watch.wait(0.1)
