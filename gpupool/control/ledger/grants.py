"""Offers of leases, for a new session or a move. An offer takes up room until confirmed or withdrawn."""

import logging
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from gpupool.control import lookups
from gpupool.control.ledger import entries, quotas, session_events, sessions
from gpupool.control.ledger.effects import Effects, start_the_clock
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Gang, Gpu, Lease, Move, Session
from gpupool.errors import PoolError
from gpupool.scheduling.destination import HOME, Moving, objection_of
from gpupool.scheduling.gpu import Claim
from gpupool.scheduling.placement import why_never_home
from gpupool.scheduling.pool import Choice, NoSuchPlace, listing
from gpupool.wire.api import ANYWHERE, MoveRequest
from gpupool.wire.nodes import Grant

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Offer:
    session: str
    move: str | None
    leases: list[Lease]  # of a job, those of all its ranks

    @property
    def by_session(self) -> dict[str, list[Lease]]:
        found: dict[str, list[Lease]] = {}
        for lease in self.leases:
            found.setdefault(lease.session_id, []).append(lease)
        return found

    @property
    def grants(self) -> list[tuple[str, Grant]]:
        """Each with its node. Agents know nothing of allocations, which run nothing."""
        return [
            (lease.gpu.node_id, grant_of(lease)) for lease in self.leases if not lease.session.is_allocation
        ]


def grant_of(lease: Lease) -> Grant:
    session = lease.session
    return Grant(
        lease.id, lease.secret, lease.gpu.uuid, session.user_id, lease.exclusive, lease.memory, session.id
    )


def offer_session(effects: Effects, view: Snapshot, session: Session, choices: list[Choice]) -> Offer:
    request = entries.request_of(session)
    details = {"current": True, "pinned": request.node is not None or bool(request.places)}
    leases = [
        offer_lease(effects, view, session, vgpu, choice, request.claim, **details)
        for vgpu, choice in enumerate(choices)
    ]
    return Offer(session.id, None, leases)


def offer_move(effects: Effects, view: Snapshot, session_id: str, request: MoveRequest) -> Offer:
    session = sessions.live_session(session_id)
    source = movable_place(view, session, request.vgpu)
    is_named = request.to != ANYWHERE
    moving = terms_of_move(view, session, source, is_named=is_named)
    node = session.home_id if request.to == HOME else request.to.partition(":")[0]
    if session.allocation_id and node in view.pool.nodes and node not in moving.pool.nodes:
        own = listing(list(moving.pool.by_id))
        raise NoSuchPlace(f"{session} moves only within its allocation, which has {own}. Name one of those.")
    choice = moving.choose(request.to)
    move = Move(max_pause_ms=request.max_pause_ms, copy_all=request.copy_all)
    return offer_destination(effects, view, source, choice, move, pinned=is_named and request.to != HOME)


def terms_of_move(view: Snapshot, session: Session, source: Lease, *, is_named: bool) -> Moving:
    objection = objection_of(entries.request_of(session), is_named=is_named)
    kept = {} if session.allocation_id else view.kept()
    return Moving(
        view.pool_for(session.allocation_id),
        entries.gpu_of(source),
        entries.claim_of(source),
        session.home_id,
        lambda gpu: objection(gpu) or kept.get(gpu.id),
        view.entries[session.id].gpus,
    )


def movable_place(view: Snapshot, session: Session, vgpu: int) -> Lease:
    sessions.require_movable(session, "move")
    source = sessions.place_of(session, vgpu)
    if under_way := sessions.open_move(source):
        raise sessions.already_under_way(under_way)
    if source.state != Lease.State.HELD:
        raise PoolError(f"vGPU {source.vgpu} of {session} has just been parked. Ask again, to resume it.")
    if session.id in view.resizing:
        raise PoolError(f"{session} is being resized. Ask again in a moment.")
    return source


def offer_destination(
    effects: Effects, view: Snapshot, source: Lease, choice: Choice, move: Move, pinned: bool
) -> Offer:
    lease = offer_lease(
        effects, view, source.session, source.vgpu, choice, entries.claim_of(source), pinned=pinned
    )
    move.session, move.source, move.destination = source.session, source, lease
    move.save()
    return Offer(source.session_id, move.id, [lease])


def confirm(effects: Effects, offer: Offer) -> None:
    """Every agent has accepted. Meanwhile the session may have ended, or the vGPU been parked."""
    session = lookups.session(offer.session)
    if session.state != Session.State.GRANTING and not session.live:
        raise sessions.has_ended(session)
    state = Lease.State.RESERVED if session.is_allocation else Lease.State.HELD
    if offer.move is None:
        # The end of any rank would have ended this one too.
        for session_id, leases in offer.by_session.items():
            _start(rank := session if session_id == session.id else lookups.session(session_id))
            session_events.started(effects, rank, leases)
        if session.gang_id:
            Gang.objects.filter(id=session.gang_id).update(started=True)
        for lease in offer.leases:
            start_the_clock(lease)
        effects.only_takes_room = True
    else:
        move = Move.objects.get(id=offer.move)
        if move.state != Move.State.GRANTING:
            raise PoolError(f"the move failed: {move.reason}. `gpupool ps` shows where the session is.")
        Move.objects.filter(id=offer.move).update(state=Move.State.PENDING)
    Lease.objects.filter(id__in=[lease.id for lease in offer.leases]).update(state=state)
    effects.changed_sessions.update(offer.by_session)


def withdraw(effects: Effects, offer: Offer, reason: str) -> None:
    """A session that may wait keeps its place. A silent agent may yet accept, so all are told."""
    effects.revoked += [(node, grant.lease) for node, grant in offer.grants]
    effects.changed_sessions.update(offer.by_session)
    # A rule's move stays on record, or the rule would try it again at once.
    if by_rule := Move.objects.filter(id=offer.move or "").exclude(rule="").first():
        if by_rule.state == Move.State.GRANTING:
            sessions.fail_move(effects, by_rule, reason)
        return
    Lease.objects.filter(id__in=[lease.id for lease in offer.leases]).delete()
    if offer.move is not None:  # its session may be offered other GPUs by now
        return
    Session.objects.filter(id=offer.session, state=Session.State.GRANTING).delete()
    offered = Session.objects.filter(id__in=list(offer.by_session), state=Session.State.OFFERED)
    offered.update(state=Session.State.QUEUED)


def withdraw_all(effects: Effects) -> None:
    """Clears what a stopped server left unanswered. Agents that still list such a lease are told then."""
    Session.objects.filter(state=Session.State.GRANTING).delete()
    Lease.objects.filter(session__state=Session.State.OFFERED, state=Lease.State.OFFERED).delete()
    Session.objects.filter(state=Session.State.OFFERED).update(state=Session.State.QUEUED)
    Lease.objects.filter(move_here__state=Move.State.GRANTING).delete()


def offer_lease(
    effects: Effects,
    view: Snapshot,
    session: Session,
    vgpu: int,
    choice: Choice,
    claim: Claim,
    *,
    current: bool = False,
    pinned: bool = False,
) -> Lease:
    (gpu,) = lookups.gpus(choice.gpu.node, choice.gpu.index)
    if session.allocation_id is None:
        _require_room(gpu, claim)
    lease = Lease.objects.create(
        session=session,
        vgpu=vgpu,
        gpu=gpu,
        exclusive=claim.exclusive,
        memory=claim.memory,
        current=current,
        reason=choice.reason,
        pinned=pinned,
        never_home=why_never_home(view.pool, entries.request_of(session), choice.gpu) or "",
    )
    effects.changed_sessions.add(session.id)
    log.info("%s: vGPU %d is offered %s, %s", session, vgpu, gpu, choice.reason)
    return lease


def _require_room(gpu: Gpu, claim: Claim) -> None:
    """The scheduler decides on a copy of the ledger. The ledger itself has the last word."""
    others = lookups.claims(gpu.id)
    reserved = sum(memory or 0 for _, memory in others) + (claim.memory or 0)
    if reserved > gpu.memory_total or any(claim.exclusive or exclusive for exclusive, _ in others):
        raise RuntimeError(f"the scheduler chose {gpu}, which has no room for {claim}")


def _start(session: Session) -> None:
    session.state, session.started_at = Session.State.RUNNING, timezone.now()
    limits = [entries.wishes_of(session).run_seconds, quotas.longest_run(session.user_id)]
    if (seconds := min((limit for limit in limits if limit is not None), default=None)) is not None:
        session.deadline = session.started_at + timedelta(seconds=seconds)
    session.save()
