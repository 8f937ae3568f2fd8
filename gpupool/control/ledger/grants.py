"""Offers of leases, for a new session or a move. An offer takes up room until confirmed or withdrawn."""

import logging
import secrets
from collections import defaultdict
from dataclasses import dataclass

from django.contrib.auth.models import User

from gpupool.control.failures import NotFound
from gpupool.control.ledger import sessions
from gpupool.control.ledger.effects import Effects
from gpupool.control.models import Gpu, Lease, Move, Node, Session
from gpupool.control.presence import Reports
from gpupool.errors import PoolError
from gpupool.scheduling import pool as scheduling
from gpupool.scheduling.destination import choose_destination
from gpupool.scheduling.placement import Request, place
from gpupool.wire.api import MoveRequest, SessionRequest
from gpupool.wire.nodes import Grant

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Offer:
    session: str
    move: str | None
    grants: list[tuple[str, Grant]]  # each with its node


def offer_session(effects: Effects, user: User, request: SessionRequest, reports: Reports) -> Offer:
    home = Node.objects.filter(local_proof=request.local_proof).first() if request.local_proof else None
    claim = scheduling.Claim(request.exclusive, request.memory)
    wanted = Request(
        request.gpus,
        claim,
        request.policy,
        request.node,
        home.name if home else None,
        request.direct,
        frozenset(request.libraries),
    )
    choices = place(_pool(reports), wanted)
    session = Session.objects.create(
        id=_unused_session_id(),
        user=user,
        name=request.name,
        command=request.command,
        home=home,
        direct=request.direct,
    )
    grants = [_offer(session, vgpu, choice, claim, current=True) for vgpu, choice in enumerate(choices)]
    return Offer(session.id, None, grants)


def offer_move(effects: Effects, session_id: str, request: MoveRequest, reports: Reports) -> Offer:
    session = sessions.live_session(session_id)
    if session.direct:
        raise PoolError(
            f"{session} cannot move: it was started with --direct, so its program holds the GPU itself. "
            "Run it without --direct to be able to move it."
        )
    places = {lease.vgpu: lease for lease in session.leases.filter(current=True)}
    if (source := places.get(request.vgpu)) is None:
        has = "only vGPU 0" if len(places) == 1 else f"vGPUs 0 to {len(places) - 1}"
        raise NotFound(f"{session} has no vGPU {request.vgpu} (it has {has}). Choose one with --vgpu.")
    if under_way := source.moves_away.filter(state__in=Move.OPEN).first():
        raise PoolError(
            f"vGPU {source.vgpu} of {session} is already moving to {under_way.destination.gpu}. "
            "Wait for that move to end."
        )
    claim = scheduling.Claim(source.exclusive, source.memory)
    origin = scheduling.Gpu(source.gpu.node_id, source.gpu.index, source.gpu.name, source.gpu.memory_total)
    choice = choose_destination(_pool(reports), request.to, origin, claim, session.home_id)
    node, grant = _offer(session, source.vgpu, choice, claim, current=False)
    move = Move.objects.create(session=session, source=source, destination_id=grant.lease)
    return Offer(session.id, move.id, [(node, grant)])


def confirm(effects: Effects, offer: Offer) -> None:
    """Every agent has accepted."""
    if offer.move is None:
        Session.objects.filter(id=offer.session).update(state=Session.State.RUNNING)
    else:
        sessions.live_session(offer.session)  # it may have ended while the agent was asked
        Move.objects.filter(id=offer.move).update(state=Move.State.PENDING)
    Lease.objects.filter(id__in=[grant.lease for _, grant in offer.grants]).update(state=Lease.State.HELD)
    effects.changed_sessions.add(offer.session)


def withdraw(effects: Effects, offer: Offer) -> None:
    """Leaves no trace of the offer. An agent that has not answered may yet accept, so all are told."""
    effects.revoked += [(node, grant.lease) for node, grant in offer.grants]
    if offer.move is None:
        Session.objects.filter(id=offer.session).delete()
    else:
        Lease.objects.filter(move_here=offer.move).delete()
    effects.changed_sessions.add(offer.session)


def withdraw_all(effects: Effects) -> None:
    """Clears what a stopped server left unanswered. Agents that still list such a lease are told then."""
    Session.objects.filter(state=Session.State.GRANTING).delete()
    Lease.objects.filter(move_here__state=Move.State.GRANTING).delete()


def _offer(
    session: Session, vgpu: int, choice: scheduling.Choice, claim: scheduling.Claim, *, current: bool
) -> tuple[str, Grant]:
    gpu = Gpu.objects.get(node_id=choice.gpu.node, index=choice.gpu.index, present=True)
    lease = Lease.objects.create(
        session=session, vgpu=vgpu, gpu=gpu, exclusive=claim.exclusive, memory=claim.memory, current=current
    )
    log.info("%s: vGPU %d is offered %s, %s", session, vgpu, gpu, choice.reason)
    return gpu.node_id, Grant(
        lease.id, lease.secret, gpu.uuid, session.user_id, claim.exclusive, claim.memory
    )


def _pool(reports: Reports) -> scheduling.Pool:
    claims = defaultdict(list)
    for lease in Lease.objects.filter(state__in=Lease.OPEN):
        claims[lease.gpu_id].append(scheduling.Claim(lease.exclusive, lease.memory))
    readings = {(node, gpu.uuid): gpu for node, report in reports.items() for gpu in report.gpus}
    loads = {key: gpu.load_percent for key, gpu in readings.items()}
    faults = {
        key: gpu.self_test.reason or "" for key, gpu in readings.items() if gpu.self_test.state == "failed"
    }
    libraries = {
        node: frozenset(library for held in report.library_sets for library in held.libraries)
        for node, report in reports.items()
    }
    gpus = tuple(
        scheduling.Gpu(
            node=gpu.node_id,
            index=gpu.index,
            model=gpu.name,
            memory_total=gpu.memory_total,
            load_percent=loads.get((gpu.node_id, gpu.uuid)),
            claims=tuple(claims[gpu.id]),
            fault=faults.get((gpu.node_id, gpu.uuid)),
            real=gpu.kind == "gpu",
            libraries=libraries.get(gpu.node_id, frozenset()),
        )
        for gpu in Gpu.objects.filter(present=True)
    )
    names = Node.objects.exclude(public_key=None).values_list("name", flat=True)
    return scheduling.Pool({name: name in reports for name in names}, gpus)


def _unused_session_id() -> str:
    """Short enough to type, and so short enough to come up twice."""
    while Session.objects.filter(id=(candidate := secrets.token_hex(4))).exists():
        pass
    return candidate
