"""Turns a session's rows into what the scheduler decides on."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

import msgspec
from django.utils import timezone

from gpupool.control import lookups
from gpupool.control.models import Lease, Move, Session
from gpupool.scheduling.destination import objection_of
from gpupool.scheduling.gpu import Claim, Gpu
from gpupool.scheduling.jobs import Job
from gpupool.scheduling.overdue_resumes import Resume
from gpupool.scheduling.people import Use
from gpupool.scheduling.request import Request, request_for
from gpupool.scheduling.resuming import Parked
from gpupool.scheduling.rules.decide import REMEMBERED_SECONDS
from gpupool.scheduling.rules.situation import Placed
from gpupool.wire.api import Wishes

# For a wrapper to end its program and say so, before the leases are taken from under it.
KILL_SECONDS = 15
_SESSIONS_AT_ONCE = 500


class Taking(NamedTuple):
    """An open lease."""

    lease: str
    node: str
    gpu: int  # its row
    label: str
    claim: Claim
    is_direct: bool  # its program counts among the GPU's outside processes
    arriving: int  # parked memory on its way back, which the readings do not show yet


class Seat(NamedTuple):
    """Of a rank that waits with the rest of its job."""

    gang: str
    rank: int
    size: int


@dataclass
class Entry:
    user: int
    allocation: str | None
    takings: list[Taking] = field(default_factory=list)
    use: Use = field(default_factory=Use)
    placed: list[Placed] = field(default_factory=list)
    job: Job | None = None
    seat: Seat | None = None
    may_wait: bool = True
    is_moved_by_a_rule: bool = False
    resumes: list[Resume] = field(default_factory=list)  # that wait for room
    has_open_moves: bool = False
    is_quiet: bool = False  # its wrapper has fetched all its orders, so a poll changes nothing
    is_unattended: bool = False  # no agent would notice that its wrapper has gone
    due_at: float | None = None  # to be killed, or to be ended after a kill

    @property
    def gpus(self) -> frozenset[str]:
        return frozenset(taking.label for taking in self.takings)


def load(ids: Collection[str] | None) -> dict[str, Entry]:
    """Those of these sessions, or of all, that have not ended."""
    unended = (*Session.LIVE, Session.State.GRANTING)
    if ids is None:
        rows = Session.objects.filter(state__in=unended).order_by().select_related("gang")
        unread = rows.iterator(chunk_size=_SESSIONS_AT_ONCE)
    else:
        unread = (session for session in lookups.sessions(ids) if session.state in unended)
    found: dict[str, Entry] = {}
    while some := list(islice(unread, _SESSIONS_AT_ONCE)):
        leases, moves = _leases_and_moves([session.id for session in some])
        found |= {each.id: _entry(each, leases[each.id], moves[each.id]) for each in some}
    return found


def _leases_and_moves(ids: list[str]) -> tuple[dict[str, list[Lease]], dict[str, list[Move]]]:
    """By session. `Prefetch` takes far longer."""
    leases: dict[str, list[Lease]] = defaultdict(list)
    moves: dict[str, list[Move]] = defaultdict(list)
    for lease in lookups.open_leases(ids):
        leases[lease.session_id].append(lease)
    for move in lookups.recent_moves(ids, timezone.now() - timedelta(seconds=REMEMBERED_SECONDS)):
        moves[move.session_id].append(move)
    return leases, moves


def wishes_of(session: Session) -> Wishes:
    return msgspec.convert(session.wishes, Wishes)


def request_of(session: Session) -> Request:
    return request_for(wishes_of(session), session.home_id, session.is_allocation)


def job_of(session: Session, request: Request) -> Job:
    queued_at = (session.queued_at or timezone.now()).timestamp()
    overtaken_at = session.overtaken_at.timestamp() if session.overtaken_at else None
    return Job(
        session.id, session.user_id, request, queued_at, session.priority, session.quota_memory, overtaken_at
    )


def claim_of(lease: Lease) -> Claim:
    return Claim(lease.exclusive, lease.memory)


def gpu_of(lease: Lease) -> Gpu:
    """Its name and model alone, since it may have left the pool."""
    return Gpu(lease.gpu.node_id, lease.gpu.index, lease.gpu.name, lease.gpu.memory_total)


def parked_of(resume: Move, request: Request, siblings: frozenset[str] = frozenset()) -> Parked:
    return Parked(
        gpu_of(resume.source),
        claim_of(resume.source),
        resume.source.parked_bytes,
        request.home,
        resume.to or None,
        {gpu: f"{gpu} was ruled out by the request" for gpu in resume.avoid},
        objection_of(request, is_named=bool(resume.to)),
        siblings,
    )


def _entry(session: Session, leases: list[Lease], moves: list[Move]) -> Entry:
    request = request_of(session)
    open_moves = [move for move in moves if move.state in Move.OPEN]
    resumes = {move.destination_id: move for move in open_moves if move.kind == Move.Kind.RESUME}
    waiting = [move for move in open_moves if move.state == Move.State.QUEUED and not move.destination_id]
    entry = Entry(session.user_id, session.allocation_id)
    for lease in leases:
        arriving = resumes[lease.id].source.parked_bytes if lease.id in resumes else 0
        entry.takings.append(
            Taking(
                lease.id,
                lease.gpu.node_id,
                lease.gpu_id,
                lease.gpu.label,
                claim_of(lease),
                session.direct,
                arriving,
            )
        )
        if session.allocation_id is None and (lease.current or lease.id in resumes):
            entry.use = Use(entry.use.gpus + 1, entry.use.memory + (lease.memory or lease.gpu.memory_total))
    pinned = any(lease.pinned for lease in leases if lease.current) or request.policy == "remote_only"
    entry.placed = [
        _placed(session, request, lease, moves, pinned, len(open_moves) > len(waiting))
        for lease in leases
        if lease.current and lease.state != Lease.State.OFFERED
    ]
    entry.job = job_of(session, request) if session.state == Session.State.QUEUED else None
    if entry.job and (gang := session.waiting_gang):
        entry.seat, entry.may_wait = Seat(gang.id, session.rank, gang.size), gang.may_wait
    entry.is_moved_by_a_rule = any(move.rule for move in open_moves)
    for move in waiting:
        parked = parked_of(move, request, entry.gpus)
        times = (each.created_at.timestamp() for each in (move, session, moves[-1]))
        entry.resumes.append(
            Resume(move.id, session.id, session.user_id, session.allocation_id, parked, *times)
        )
    entry.has_open_moves = bool(open_moves)
    unfetched = any(move.state != Move.State.RUNNING for move in open_moves)
    entry.is_quiet = session.live and not (unfetched or session.killed_at)
    is_attached = session.is_allocation and not session.detached
    entry.is_unattended = session.state in Session.UNPLACED or is_attached
    if session.killed_at:
        entry.due_at = session.killed_at.timestamp() + KILL_SECONDS
    elif session.deadline:
        entry.due_at = session.deadline.timestamp()
    return entry


def _placed(
    session: Session, request: Request, lease: Lease, moves: list[Move], pinned: bool, moving: bool
) -> Placed:
    own = [move for move in moves if move.source.vgpu == lease.vgpu and move.state not in Move.OPEN]
    ends = {move: move.created_at.timestamp() + (move.duration_ms or 0) / 1000 for move in own}
    moved = [move for move in own if move.kind == Move.Kind.MOVE]
    pauses = [max(move.pause_ms or 0, move.estimated_pause_ms or 0) / 1000 for move in moved]
    return Placed(
        session.id,
        lease.vgpu,
        lease.id,
        lease.gpu.label,
        claim_of(lease),
        request,
        (session.started_at or session.created_at).timestamp(),
        pinned,
        movable=not (session.direct or session.is_allocation or session.killed_at),
        confined=session.allocation_id is not None,
        moving=moving,
        moved_at=tuple(ends[move] for move in moved),
        failed_at=tuple(ends[move] for move in own if move.source_id == lease.id),
        pause_seconds=next((pause for pause in reversed(pauses) if pause), None),
    )
