"""Does the waiting and the sending around the ledger: for agents' messages, API requests and timers."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Concatenate, ParamSpec, TypeVar

from django.contrib.auth.models import User
from django.db import transaction

from gpupool.control import views
from gpupool.control.agent_link import AgentLink
from gpupool.control.changes import Changes
from gpupool.control.database import query
from gpupool.control.draining import Draining
from gpupool.control.failures import NotFound
from gpupool.control.granting import Granting
from gpupool.control.ledger import deadlines, grants, moves, nodes, parking, resumes, sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.members import Members
from gpupool.control.models import Lease, Move
from gpupool.control.presence import OFFLINE_SECONDS, Presence
from gpupool.control.resuming import Resuming
from gpupool.errors import PoolError
from gpupool.wire import api
from gpupool.wire.nodes import REPORT_SECONDS, FromAgent, GrantAnswer, Report, Revoke, RunSelfTest, ToAgent

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

ORDERS_SECONDS = 20.0
TICK_SECONDS = 1.0


class Controller:
    def __init__(
        self, link: AgentLink, members: Members, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.link = link
        self.presence = Presence(clock)
        self.changes = Changes()
        self._members = members
        self._granting = Granting(self._send, clock)
        self._resuming = Resuming(self._commit, self._granting, self.presence, clock)
        self._draining = Draining(self._send, self.presence)
        self._progress: dict[str, api.MoveProgress] = {}  # it changes too often to be stored
        self._room_may_have_come = asyncio.Event()
        self._writing = asyncio.Lock()
        self._joining = asyncio.Lock()

    async def recover(self) -> None:
        """Picks up where the last server stopped. Held leases stand until their agents say otherwise."""
        for node, key in (await query(nodes.keys)).items():
            self._members.add(node, key)
        for change in (grants.withdraw_all, resumes.withdraw_all, deadlines.restart):
            await self._commit(change)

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
        if resume := await self._commit(resumes.enqueue_if_parked, session, request, self.presence.reports()):
            await self._resuming.grant_what_fits()
            return await self.move(resume)
        offer = await self._commit(grants.offer_move, session, request, self.presence.reports())
        await self._grant(offer)
        assert offer.move is not None
        return await self.move(offer.move)

    async def park(self, session: str, request: api.ParkRequest) -> list[api.MoveView]:
        return [await self.move(move) for move in await self._commit(parking.order, session, request)]

    async def resume(self, session: str, request: api.ResumeRequest, by_owner: bool) -> list[api.MoveView]:
        await self._await_reports(self._members.key_of, 2 * REPORT_SECONDS)
        queued = await self._commit(resumes.enqueue, session, request, by_owner, self.presence.reports())
        await self._resuming.grant_what_fits()
        return [await self.move(move) for move in queued]

    async def move(self, move: str) -> api.MoveView:
        return await query(views.move, move, self.progress())

    def progress(self) -> views.Progress:
        """A copy, which is safe to hand to another thread."""
        return dict(self._progress)

    def record_progress(self, move: str, progress: api.MoveProgress) -> None:
        if self._progress.get(move) != progress:
            self._progress[move] = progress
            self.changes.announce()

    async def cancel(self, move: str) -> None:
        await self._commit(moves.cancel, move)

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

    async def drain(self, place: str) -> list[api.GpuView]:
        await self._await_reports(self._members.key_of, 2 * REPORT_SECONDS)
        return await self._draining.drain(place)

    async def undrain(self, place: str) -> list[api.GpuView]:
        await self._await_reports(self._members.key_of, 2 * REPORT_SECONDS)
        return await self._draining.undrain(place)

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
        if await query(lambda: deadlines.overdue().exists()):
            await self._commit(deadlines.end_overdue)
        await self._resuming.grant_what_fits()
        if self._progress:
            ended = Move.objects.filter(id__in=list(self._progress)).exclude(state=Move.State.RUNNING)
            for move in await query(lambda: list(ended)):
                del self._progress[move.id]

    async def _listen(self) -> None:
        async for key, message in self.link.messages():
            try:
                await self.receive(key, message)
            except Exception:
                log.exception("could not act on a message from %s", self._members.node_of.get(key))

    async def _keep_time(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(TICK_SECONDS):
                    await self._room_may_have_come.wait()
            self._room_may_have_come.clear()
            try:
                await self.tick()
            except Exception:
                log.exception("could not check for overdue and queued moves")

    async def _take_report(self, node: str, report: Report) -> None:
        previous = self.presence.latest(node)
        is_news = previous is None or nodes.inventory(previous) != nodes.inventory(report)
        if is_news:
            await self._commit(nodes.record_inventory, node, report)
        self.presence.heard(node, report)
        if is_news:
            self.changes.announce()
            self._room_may_have_come.set()
        await self._reconcile(node, report)

    async def _reconcile(self, node: str, report: Report) -> None:
        """A parked lease that is listed as held is in a report from just before, and changes nothing."""
        listed = {*report.leases, *report.parked}
        too_new = self._granting.still_new(listed)
        recorded = await query(nodes.leases_of, node)
        for lease in listed - recorded.keys():
            await self._send(node, Revoke(lease))
        kept = {lease.id: lease for lease in recorded.values() if lease.state in Lease.KEPT}
        if newly_parked := {
            lease: size
            for lease, size in report.parked.items()
            if lease in kept and (kept[lease].state, kept[lease].parked_bytes) != (Lease.State.PARKED, size)
        }:
            await self._commit(parking.record_parked, newly_parked)
        if gone := set(kept).difference(listed, too_new):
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
            self._room_may_have_come.set()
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
