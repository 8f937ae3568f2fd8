"""Checks a request for a new session, and refuses at once what could never be granted."""

import secrets
from math import ceil

import msgspec
from django.contrib.auth.models import User
from django.utils import timezone

from gpupool.control import lookups
from gpupool.control.failures import NotFound
from gpupool.control.ledger import entries, places, quotas, sessions
from gpupool.control.ledger.snapshot import Snapshot
from gpupool.control.models import Session
from gpupool.durations import format_seconds
from gpupool.errors import PoolError
from gpupool.scheduling import refusals
from gpupool.scheduling.people import Use
from gpupool.scheduling.pool import Refusal
from gpupool.wire.api import Rank, SessionRequest, Wishes

MOST_WAITING = 10_000  # of one user's sessions


def draft(view: Snapshot, user: User, request: SessionRequest) -> Session:
    """The session, which is not saved yet."""
    home = next(iter(lookups.nodes_proved_by(request.local_proof)), None) if request.local_proof else None
    quotas.require_priority(user, request.priority)
    _require_run_time(user, request.run_seconds)
    if _waiting(view, user.id, ranks_too=request.rank is not None) >= MOST_WAITING:
        raise PoolError(f"you have {MOST_WAITING:,} sessions in the queue. Wait until some have started.")
    wishes = Wishes(**{name: getattr(request, name) for name in Wishes.__struct_fields__})
    if wishes.places:
        wishes.places, wishes.gpus = places.resolved(wishes.places), len(wishes.places)
    allocation = _allocation(user, request.allocation) if request.allocation else None
    if allocation:
        wishes = _within(allocation, wishes, request.rank)
    elif request.allocate and wishes.memory is None:
        wishes.exclusive = True  # or it would hold nothing
    wishes.gpus = wishes.gpus or 1
    session = Session(
        id=unused_id(),
        user=user,
        name=request.name,
        command=request.command,
        home=home,
        direct=request.direct,
        wishes=msgspec.to_builtins(wishes),
        priority=request.priority,
        is_allocation=request.allocate,
        detached=request.detach,
        allocation=allocation,
        queued_at=timezone.now(),
    )
    require_possible(view, session)
    return session


def require_possible(view: Snapshot, session: Session) -> None:
    """Also notes what it would count against a quota."""
    request, pool = entries.request_of(session), view.pool_for(session.allocation_id)
    try:
        refusals.refuse_the_impossible(pool, request)
    except Refusal as refusal:
        if session.allocation_id is None:
            raise
        raise Refusal(
            f"the allocation {session.allocation_id} is this run's whole pool, and {refusal}"
        ) from None
    if session.allocation_id is None:
        session.quota_memory = refusals.least_memory(pool, request)
        wanted = Use(request.gpus, session.quota_memory)
        has_limit = request.claim.memory is not None
        view.people(session.user_id).refuse_the_impossible(session.user_id, wanted, has_limit)


def of_its_pool(reason: str, allocation: str | None) -> str:
    return reason.replace("the pool has", "its allocation has") if allocation else reason


def _waiting(view: Snapshot, user: int, ranks_too: bool) -> int:
    jobs = sum(len(lines.get(user, ())) for lines in view.queue.lines.values())
    if not ranks_too:
        return jobs
    whole = sum(len(gang.ranks) - 1 for gang in view.gangs.values() if gang.user == user)
    gathering = (ranks for ranks in view.gathering.values() if next(iter(ranks.values())).user == user)
    return jobs + whole + sum(map(len, gathering))


def _require_run_time(user: User, seconds: int | None) -> None:
    if seconds is not None and (longest := quotas.longest_run(user.id)) is not None and seconds > longest:
        raise Refusal(
            f"your quota lets a session run for {format_seconds(longest)}. Ask for less with --time."
        )


def _allocation(user: User, reference: str) -> Session:
    own = Session.objects.filter(user=user, is_allocation=True).exclude(state=Session.State.GRANTING)
    found = list(own.filter(id=reference)) or list(own.filter(name=reference, state__in=Session.LIVE))
    if not found:
        raise NotFound(f"you have no allocation {reference!r}. `gpupool alloc` makes one.")
    if len(found) > 1:
        raise PoolError(f"{len(found)} of your allocations are named {reference!r}. Give the id instead.")
    if not found[0].live:
        raise sessions.has_ended(found[0])
    if found[0].state in Session.UNPLACED:
        raise PoolError(f"the allocation {found[0].id} is still queued. Wait until it has its GPUs.")
    return found[0]


def _within(allocation: Session, wishes: Wishes, rank: Rank | None) -> Wishes:
    held = entries.wishes_of(allocation)
    if wishes.exclusive and not held.exclusive:
        raise Refusal(
            f"the allocation {allocation.id} shares its GPUs, so a run within it cannot be --exclusive."
        )
    gpus, memory = wishes.gpus or held.gpus or 1, held.memory
    if rank and hasattr(allocation, "batch_job"):  # as a task has its own of Slurm's GPUs
        gpus = wishes.gpus or 1
    if rank and not rank.may_take_turns:  # or they could never fit together
        memory = memory and max(1, memory // ceil(rank.size * gpus / (held.gpus or 1)))
    return msgspec.structs.replace(wishes, gpus=gpus, memory=wishes.memory or memory)


def unused_id() -> str:
    """Short enough to type, and so short enough to come up twice."""
    while lookups.sessions([candidate := secrets.token_hex(4)]):
        pass
    return candidate
