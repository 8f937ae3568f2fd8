"""The queue of parked vGPUs that want a GPU again."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from gpupool.control.ledger import grants, sessions, snapshot
from gpupool.control.ledger.effects import Effects, end_leases
from gpupool.control.models import Lease, Move, Session
from gpupool.control.presence import Reports
from gpupool.errors import PoolError
from gpupool.scheduling.pool import Choice, Pool, Refusal
from gpupool.scheduling.resuming import Parked, Wait, candidates, choose_resumption
from gpupool.wire.api import ANYWHERE, MoveRequest, ResumeRequest
from gpupool.wire.nodes import Grant


@dataclass(frozen=True)
class Offer:
    move: str
    node: str
    gpu: str
    grant: Grant


def enqueue(
    effects: Effects, session_id: str, request: ResumeRequest, by_owner: bool, reports: Reports
) -> list[str]:
    """The ids of the resumes, whether they are new or were open already."""
    session = Session.objects.get(id=session_id)
    if by_owner and session.state == Session.State.LOST and not (session.end_reported or session.direct):
        sessions.revive(session)
    if not session.live:
        raise sessions.has_ended(session)
    what, named = sessions.named_places(session, request.vgpu)
    if not (sources := [lease for lease in named if lease.state != Lease.State.HELD]):
        raise PoolError(f"{what} is not parked, so there is nothing to resume. `gpupool move` moves it.")
    return [_enqueue(effects, source, request, reports).id for source in sources]


def enqueue_if_parked(
    effects: Effects, session_id: str, request: MoveRequest, reports: Reports
) -> str | None:
    """To move a parked vGPU is to resume it there."""
    source = sessions.place_of(sessions.live_session(session_id), request.vgpu)
    if source.state == Lease.State.HELD:
        return None
    if (under_way := sessions.open_move(source)) and under_way.state != Move.State.QUEUED:
        raise sessions.already_under_way(under_way)
    return _enqueue(effects, source, ResumeRequest(request.vgpu, request.to), reports).id


def waiting() -> QuerySet[Move]:
    """Oldest first."""
    return Move.objects.filter(state=Move.State.QUEUED, destination=None)


def offer_next(effects: Effects, reports: Reports, refusals: Mapping[tuple[str, str], str]) -> Offer | None:
    """Offers a GPU to the first that has one, and tells those before it why they wait.

    `refusals` are agents' recent ones, by move and GPU.
    """
    pool = snapshot.pool(reports)
    refused: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for (move_id, gpu), reason in refusals.items():
        refused[move_id][gpu] = reason
    for move in waiting():
        parked = _parked(move, refused[move.id])
        outcome = _choose(pool, parked)
        if isinstance(outcome, Choice):
            node, grant = grants.offer_lease(move.session, move.source.vgpu, outcome, parked.claim)
            move.destination_id, move.reason = grant.lease, f"{node} is being asked for a lease"
            move.save()
            return Offer(move.id, node, outcome.gpu.id, grant)
        if move.reason != outcome.reason:
            move.reason = outcome.reason
            move.save()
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


def withdraw_all(effects: Effects) -> None:
    """Clears what a stopped server left unanswered."""
    offered = list(Lease.objects.filter(move_here__state=Move.State.QUEUED).values_list("id", flat=True))
    Move.objects.filter(state=Move.State.QUEUED).update(destination=None)
    Lease.objects.filter(id__in=offered).delete()


def _enqueue(effects: Effects, source: Lease, request: ResumeRequest, reports: Reports) -> Move:
    move = sessions.open_move(source) or Move(
        session=source.session, source=source, kind=Move.Kind.RESUME, state=Move.State.QUEUED
    )
    if move.kind != Move.Kind.RESUME:
        raise sessions.already_under_way(move)
    if move.state != Move.State.QUEUED:
        return move
    if request.to is not None:
        move.to, move.avoid = "" if request.to == ANYWHERE else request.to, request.avoid
        candidates(snapshot.pool(reports), _parked(move, {}))  # refuses a place that is not worth waiting for
        end_leases(effects, [move.destination] if move.destination else [])
        move.destination = None
    elif not move.to:  # the wrapper's repeats do not undo a person's choice
        move.avoid = request.avoid
    move.awaited_since = timezone.now()
    move.save()
    return move


def _parked(move: Move, refusals: Mapping[str, str]) -> Parked:
    source = move.source
    return Parked(
        snapshot.gpu_of(source),
        snapshot.claim_of(source),
        source.parked_bytes,
        move.session.home_id,
        move.to or None,
        {gpu: f"{gpu} was ruled out by the request" for gpu in move.avoid} | dict(refusals),
    )


def _choose(pool: Pool, parked: Parked) -> Choice | Wait:
    try:
        return choose_resumption(pool, parked)
    except Refusal as refusal:  # the place that it names has left the pool since
        return Wait(str(refusal).rstrip("."))


def _offered(offer: Offer) -> QuerySet[Move]:
    return Move.objects.filter(id=offer.move, state=Move.State.QUEUED, destination_id=offer.grant.lease)
