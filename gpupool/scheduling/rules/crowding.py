"""The rules that make room: on an overloaded GPU, for a local job, and where a session is idle."""

from collections.abc import Iterator
from itertools import islice

from gpupool.durations import format_seconds
from gpupool.scheduling import placement
from gpupool.scheduling.gpu import Gpu
from gpupool.scheduling.jobs import Job
from gpupool.scheduling.rules.situation import Action, Placed, Situation
from gpupool.wire.rules import MakeRoom, ParkIdle, Spread

# Of a long queue, the jobs for which room is sought at once.
_MOST_JOBS = 64


def spread(rule: Spread, situation: Situation) -> Iterator[Action]:
    for gpu in (situation.pool.by_id.get(gpu) for gpu, here in situation.on_gpu.items() if len(here) > 1):
        if gpu and (load := gpu.signs.load_percent) is not None and load >= rule.load_percent:
            yield from _spread_from(rule, situation, gpu, load)


def park_idle(rule: ParkIdle, situation: Situation) -> Iterator[Action]:
    """A session is idle only if all its vGPUs are. One in an allocation would free nothing."""
    limit = 60 * rule.minutes
    active = {each.session for each in situation.placed if situation.activity_of(each).idle_seconds < limit}
    for placed in filter(situation.is_free_to_move, situation.placed):
        if placed.session not in active:
            idle = situation.activity_of(placed).idle_seconds
            reason = f"it has been idle for {format_seconds(idle)}, and the limit is {format_seconds(limit)}"
            numbers = {"idle_minutes": round(idle / 60, 2), "threshold": rule.minutes}
            yield Action("park", situation.gpu_of(placed), reason, numbers, placed)


def make_room(rule: MakeRoom, situation: Situation) -> Iterator[Action]:
    """For the oldest job of each node. Guests leave only if that lets the whole job start."""
    if not (situation.queue.jobs and situation.pool.nodes_with_room):
        return
    hosts = {
        situation.gpu_of(each).node
        for each in filter(situation.is_free_to_move, situation.placed)
        if situation.is_guest(each)
    }
    local = [job for job in situation.queue.jobs.values() if job.request.home in hosts and not job.ranks]
    first: dict[str | None, Job] = {}
    for job in sorted(local, key=lambda job: (-job.priority, job.queued_at)):
        stays_home = job.only_node in (None, job.request.home) and job.request.policy != "remote_only"
        if job.request.home not in first and stays_home and not situation.people.obstacle(job.user, job.use):
            first[job.request.home] = job
    for job in islice(first.values(), _MOST_JOBS):
        yield from _clear_for(rule, situation, job)


def _spread_from(rule: Spread, situation: Situation, gpu: Gpu, load: int) -> Iterator[Action]:
    here = situation.on_gpu[gpu.id]
    if any(each.moving for each in here):
        return
    working = [each for each in here if _may_go(situation, each, rule.spare_pinned)]

    def first_to_go(each: Placed) -> tuple[bool, bool, float]:
        activity = situation.activity_of(each)
        return each.pinned, not situation.is_guest(each), -activity.launch_rate

    for placed in sorted(working, key=first_to_go):
        if situation.activity_of(placed).idle_seconds > 60:  # its leaving would relieve nothing
            continue
        # One that has been brought home is not sent back to the network that it was saved from.
        stays_home = not situation.is_guest(placed) and (
            placed.moved_at or placed.request.policy == "local_first"
        )
        # It must end with fewer neighbours than it leaves behind, so that no later move undoes this one.
        calmer = (
            other
            for other in situation.destinations(placed, gpu.node if stays_home else None)
            if other.sharers + 1 < len(here) and (other.load_percent or 0) < rule.load_percent
        )
        if destination := situation.best_destination(placed, calmer):
            reason = f"{len(here)} leases load {gpu.id} to {load}%, and the threshold is {rule.load_percent}%"
            numbers = {"load_percent": load, "leases": len(here), "threshold": rule.load_percent}
            saving = 1 - (destination.sharers + 1) / len(here)
            yield Action("move", gpu, reason, numbers, placed, destination, saving)
            if destination.id in situation.promised:  # it was not held back
                return


def _clear_for(rule: MakeRoom, situation: Situation, job: Job) -> list[Action]:
    pool, parts = situation.pool, job.request.parts.values()
    # Of several places, it must lack just one.
    request, *others = [part for part in parts if not placement.fits(pool, part)] or [job.request]
    if others:
        return []
    own = [
        gpu for gpu in pool.at(request.home) if placement.suits(gpu, request) and request.allows_place(gpu)
    ]
    if any(each.moving for gpu in own for each in situation.on_gpu.get(gpu.id, ())):
        return []  # room may be on its way
    ready = {gpu.id for gpu in islice(placement.fitting(pool, request), request.gpus)}
    reason = f"session {job.id} of {request.home} has waited {format_seconds(situation.now - job.queued_at)}"
    numbers = {"waited_seconds": round(situation.now - job.queued_at, 1)}
    actions: list[Action] = []
    filled: dict[str, Gpu] = {}  # the destinations, as they would be
    for gpu in sorted((gpu for gpu in own if gpu.id not in ready), key=lambda gpu: gpu.sharers):
        if len(ready) == request.gpus:
            break
        if moves := _evictions(rule, situation, gpu, job, trial := dict(filled)):
            ready.add(gpu.id)
            filled = trial
            actions += [Action("move", gpu, f"{reason} for a GPU there", numbers, *move) for move in moves]
    return actions if len(ready) == request.gpus else []


def _evictions(
    rule: MakeRoom, situation: Situation, gpu: Gpu, job: Job, filled: dict[str, Gpu]
) -> list[tuple[Placed, Gpu]]:
    """The guests that must leave this GPU, each with its destination. Empty if that would not be enough."""
    guests = [each for each in situation.on_gpu.get(gpu.id, ()) if situation.is_guest(each)]
    moves: list[tuple[Placed, Gpu]] = []
    for guest in sorted(guests, key=lambda each: (each.pinned, -(each.claim.memory or 0))):
        held = situation.activity_of(guest).memory
        away = (
            filled.get(other.id, other) for other in situation.destinations(guest) if other.node != gpu.node
        )
        roomy = (other for other in away if other.fits(guest.claim) and other.room >= held)
        destination = situation.best_destination(guest, roomy)
        if destination and _may_go(situation, guest, rule.spare_pinned) and guest.claim in gpu.claims:
            moves.append((guest, destination))
            filled[destination.id] = destination.with_lease(guest.claim, held)
            if (gpu := gpu.without_lease(guest.claim, held)).fits(job.request.claim):
                return moves
    return []


def _may_go(situation: Situation, placed: Placed, spare_pinned: bool) -> bool:
    return situation.is_free_to_move(placed) and not (spare_pinned and placed.pinned)
