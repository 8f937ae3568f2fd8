"""The queue of parked vGPUs that want a GPU again."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from django.db.models import QuerySet
from django.utils import timezone

from gpupool.control.ledger import entries, grants, parking, sessions
from gpupool.control.ledger.effects import Effects, end_leases
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Lease, Move, Session
from gpupool.errors import PoolError
from gpupool.scheduling.destination import HOME
from gpupool.scheduling.holds import why_kept
from gpupool.scheduling.overdue_resumes import Resume, giving_way
from gpupool.scheduling.pool import Choice, Pool, Refusal
from gpupool.scheduling.resuming import Parked, Wait, candidates, choose_resumption
from gpupool.wire.api import ANYWHERE, MoveRequest, ParkRequest, ResumeRequest
from gpupool.wire.nodes import Grant

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Offer:
    move: str
    session: str
    node: str
    gpu: str
    grant: Grant


def enqueue(
    effects: Effects, view: Snapshot, session_id: str, request: ResumeRequest, by_owner: bool
) -> list[str]:
    """The ids of the resumes, whether they are new or were open already."""
    session = Session.objects.get(id=session_id)
    may_revive = (
        by_owner
        and session.user.is_active
        and not (session.end_reported or session.direct or session.is_allocation)
    )
    in_its_pool = session.allocation is None or session.allocation.live
    if (
        session.state == Session.State.LOST
        and may_revive
        and in_its_pool
        and session.leases.filter(current=True).exists()
    ):
        sessions.revive(session)
    if not session.live:
        raise sessions.has_ended(session)
    if session.is_allocation:
        sessions.require_movable(session, "be resumed")
    what, named = sessions.named_places(session, request.vgpu)
    if not (sources := [lease for lease in named if lease.state != Lease.State.HELD]):
        raise PoolError(f"{what} is not parked, so there is nothing to resume. `gpupool move` moves it.")
    return [_enqueue(effects, view, source, request).id for source in sources]


def enqueue_if_parked(effects: Effects, view: Snapshot, session_id: str, request: MoveRequest) -> str | None:
    """To move a parked vGPU is to resume it there."""
    source = sessions.place_of(sessions.live_session(session_id), request.vgpu)
    if source.state in Lease.OPEN:
        return None
    if (under_way := sessions.open_move(source)) and under_way.state != Move.State.QUEUED:
        raise sessions.already_under_way(under_way)
    return _enqueue(effects, view, source, ResumeRequest(request.vgpu, request.to)).id


def offer_next(effects: Effects, view: Snapshot, refusals: Mapping[tuple[str, str], str]) -> Offer | None:
    """Offers a GPU to the first that has one, and tells those before it why they wait.

    `refusals` are agents' recent ones, by move and GPU.
    """
    if not (waiting := view.resumes()):
        return None
    refused: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for (move_id, gpu), reason in refusals.items():
        refused[move_id][gpu] = reason
    people, now, kept = view.people(), view.now, view.kept()
    holds, _ = view.resume_holds(people)
    kept_for_earlier = dict(view.avoided)
    moves = Move.objects.filter(state=Move.State.QUEUED, destination=None).in_bulk()
    for resume in waiting:
        allocation, move = resume.allocation, moves[resume.id]
        barred = {} if allocation else kept
        if resume.is_overdue(now) and not allocation:
            # Whoever a GPU is kept for may well be waiting for one that this session holds.
            barred = view.avoided if resume.parked.siblings else kept_for_earlier
        parked = replace(resume.parked, avoid={**resume.parked.avoid, **barred, **refused[move.id]})
        over_quota = None if allocation else people.obstacle(resume.user, resume.use)
        outcome = Wait(over_quota) if over_quota else _choose(view.pool_for(allocation), parked)
        if isinstance(outcome, Choice):
            return _offer(effects, view, move, outcome)
        if move.reason != outcome.reason:
            move.reason = outcome.reason
            move.save()
            effects.reworded_sessions.add(move.session_id)
        if gpu_id := holds.get(resume.id):
            kept_for_earlier[gpu_id] = why_kept(gpu_id)
    _end_a_deadlock(effects, view, waiting)
    return None


def confirm(effects: Effects, offer: Offer) -> None:
    """The agent has accepted. The resume may have been cancelled or redirected meanwhile."""
    if move := _offered(offer).first():
        move.state, move.reason, move.awaited_since = Move.State.PENDING, "", timezone.now()
        move.save()
        Lease.objects.filter(id=offer.grant.lease).update(state=Lease.State.HELD)
        effects.changed_sessions.add(move.session_id)
    else:
        withdraw(effects, offer)


def withdraw(effects: Effects, offer: Offer) -> None:
    """The resume keeps its place in the queue."""
    _offered(offer).update(destination=None)
    Lease.objects.filter(id=offer.grant.lease).delete()
    effects.revoked.append((offer.node, offer.grant.lease))
    effects.changed_sessions.add(offer.session)


def withdraw_all(effects: Effects) -> None:
    """Clears what a stopped server left unanswered."""
    offered = list(Lease.objects.filter(move_here__state=Move.State.QUEUED).values_list("id", flat=True))
    Move.objects.filter(state=Move.State.QUEUED).update(destination=None)
    Lease.objects.filter(id__in=offered).delete()


def _enqueue(effects: Effects, view: Snapshot, source: Lease, request: ResumeRequest) -> Move:
    move = sessions.open_move(source) or Move(
        session=source.session, source=source, kind=Move.Kind.RESUME, state=Move.State.QUEUED
    )
    if move.kind != Move.Kind.RESUME:
        raise sessions.already_under_way(move)
    if move.state != Move.State.QUEUED:
        return move
    avoided = move.avoid
    if request.to is not None:
        move.to, move.avoid = "" if request.to == ANYWHERE else request.to, request.avoid
        # It refuses a place that is not worth waiting for.
        candidates(
            view.pool_for(source.session.allocation_id),
            entries.parked_of(move, entries.request_of(source.session)),
        )
        end_leases(effects, [move.destination] if move.destination else [])
        move.destination = None
    elif not move.to:  # the wrapper's repeats do not undo a person's choice
        move.avoid = request.avoid
    # A wrapper's repeats change nothing.
    if move._state.adding or request.to is not None or move.avoid != avoided:
        effects.changed_sessions.add(source.session_id)
    move.awaited_since = timezone.now()
    move.save()
    return move


def _offer(effects: Effects, view: Snapshot, move: Move, choice: Choice) -> Offer:
    source, node = move.source, choice.gpu.node
    pinned = move.to != HOME if move.to else source.pinned and node == source.gpu.node_id
    claim = entries.claim_of(source)
    lease = grants.offer_lease(effects, view, move.session, source.vgpu, choice, claim, pinned=pinned)
    move.destination, move.reason = lease, f"{node} is being asked for a lease"
    move.save()
    return Offer(move.id, move.session_id, node, choice.gpu.id, grants.grant_of(lease))


def _end_a_deadlock(effects: Effects, view: Snapshot, waiting: list[Resume]) -> None:
    placed = (each for resume in waiting for each in view.entries[resume.session].placed)
    if any(each.moving for each in placed):  # room may be on its way
        return
    if session := giving_way(view.pool, waiting, view.people(), view.now):
        log.info("session %s is parked whole, since an earlier one waits for the GPUs that it holds", session)
        with suppress(PoolError):  # one of its resumes has just been offered a GPU
            parking.order(effects, session, ParkRequest())


def _choose(pool: Pool, parked: Parked) -> Choice | Wait:
    try:
        return choose_resumption(pool, parked)
    except Refusal as refusal:  # the place that it names has left the pool since
        return Wait(str(refusal).rstrip("."))


def _offered(offer: Offer) -> QuerySet[Move]:
    return Move.objects.filter(id=offer.move, state=Move.State.QUEUED, destination_id=offer.grant.lease)
