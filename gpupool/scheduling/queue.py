"""Which of the sessions that wait for GPUs starts next.

They stand by priority, then by their user's fair share, then by age. The first that fits starts, so small
ones pass large ones, until those have `holds`.
"""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass

from gpupool.scheduling import gangs, placement
from gpupool.scheduling.gpu import Gpu
from gpupool.scheduling.holds import holds, uses_in_service
from gpupool.scheduling.jobs import Job, Queue, oldest_first
from gpupool.scheduling.people import HELD_HOURS, People
from gpupool.scheduling.pool import Choice, Pool, Refusal
from gpupool.scheduling.refusals import only_larger_cards, refuse_the_impossible, why_not_now
from gpupool.wire.api import ABOUT_TO_START


@dataclass(frozen=True)
class Start:
    job: Job
    choices: list[Choice]  # of a job with ranks, each one's in turn
    overtaken: list[Job]  # for the first time. The caller notes when


def next_start(
    pool: Pool, queue: Queue, people: People, now: float, avoid: Set[str] = frozenset()
) -> Start | None:
    """`avoid` holds the ids of GPUs that nobody may have just now."""
    if not (pool.nodes_with_room and queue.jobs):
        return None
    avoid, kept, sizes = set(avoid), holds(pool, queue, people, now), pool.sizes()
    too_large: set[object] = set()  # shapes, some with the largest card that was allowed
    passed: list[list[Job]] = []  # lines

    def attempt(job: Job) -> Start | None:
        largest = job.largest_card(sizes, people)
        if (tried := job.shape if largest is None else (job.shape, largest)) in too_large:
            return None
        if not (choices := choices_for(pool, job, avoid, largest)):
            too_large.add(tried)
            return None
        return Start(job, choices, _overtaken(pool, passed, job, [choice.gpu for choice in choices], people))

    for priority in sorted(queue.lines, reverse=True):
        for hold in (hold for hold in kept if hold.job.priority == priority):
            if hold.gpus and (start := attempt(hold.job)):
                return start
            avoid |= hold.gpus
            people = hold.after
        if not (best := pool.best_offer(avoid)):
            return None
        lines, at = queue.lines[priority], pool.nodes_with_room.get
        for user in sorted(lines, key=lambda user: (people.share(user), lines[user][0].queued_at)):
            passed.append(line := lines[user])
            hopeful = [
                job
                for job in line
                if job.demand <= (at(job.only_node, 0) if job.only_node else best)
                and job.shape not in too_large
            ]
            for job in _allowed(hopeful, people):
                if start := attempt(job):
                    return start
    return None


def choices_for(pool: Pool, job: Job, avoid: Set[str], largest: int | None = None) -> list[Choice]:
    """Empty if it does not fit."""
    if job.ranks:
        return gangs.choose(pool, job, avoid, largest)
    request = job.request.up_to(largest)
    return placement.choose(pool, request, avoid) if placement.fits(pool, request, avoid) else []


def forecast(queue: Queue, people: People) -> list[Job]:
    """The order in which they would start if all fitted: each start adds to its user's share."""
    ranked = []
    for priority, lines in queue.lines.items():
        for user, line in lines.items():
            share = people.share(user)
            for job in line:
                ranked.append((-priority, share, job.queued_at, job.id))
                share += HELD_HOURS * job.gpus
    return [queue.jobs[entry[-1]] for entry in sorted(ranked)]


def why_waiting(pool: Pool, job: Job, people: People, kept: Mapping[str, str]) -> str:
    if over_quota := people.obstacle(job.user, job.use):
        return over_quota
    if job.ranks:
        largest = job.largest_card(pool.sizes(), people)
        fits = gangs.choose(pool, job, kept.keys(), largest)
        return ABOUT_TO_START if fits else gangs.why_not_now(pool, job, kept, largest)
    try:
        refuse_the_impossible(pool, job.request)
    except Refusal as refusal:  # the GPUs that it could have had have left the pool
        return str(refusal).partition(". ")[0]
    if not placement.fits(pool, job.request, kept.keys()):
        return why_not_now(pool, job.request, kept).reason
    largest = job.largest_card(pool.sizes(), people)
    if largest is None or placement.fits(pool, job.request.up_to(largest), kept.keys()):
        return ABOUT_TO_START
    return only_larger_cards(largest)


def _overtaken(
    pool: Pool, passed: list[list[Job]], winner: Job, gpus: list[Gpu], people: People
) -> list[Job]:
    """Of each line only the first that has lost by this start, or a long one would outrank fair share."""
    drawn_on = set(people.allowances.get(winner.user, ()))
    use_in_service = uses_in_service(pool)
    rivals_for_gpus: dict[str, bool] = {}  # by shape

    def has_lost(job: Job) -> bool:
        if (use := use_in_service(job)) is None:
            return False
        if in_the_way := people.in_the_way(job.user, use):
            return not drawn_on.isdisjoint(in_the_way) and all(each.could_cover(use) for each in in_the_way)
        if job.shape not in rivals_for_gpus:
            requests = [alike.request for alike in job.alike] or [job.request]
            rivals_for_gpus[job.shape] = any(
                each.allows_place(gpu) and placement.suits(gpu, each) for each in requests for gpu in gpus
            )
        return rivals_for_gpus[job.shape]

    def first_loser(line: list[Job]) -> Job:
        shares_a_quota = drawn_on.intersection(people.allowances.get(line[0].user, ()))
        nodes = {None, *(gpu.node for gpu in gpus)}
        rivals = line if shares_a_quota else (job for job in _allowed(line, people) if job.only_node in nodes)
        return next((job for job in rivals if job is winner or has_lost(job)), winner)

    return [job for job in map(first_loser, passed) if job.overtaken_at is None and job is not winner]


def overtaken_by_arrivals(queue: Queue, nodes: Set[str]) -> list[Job]:
    """A move leaves a GPU for each that it takes, but that is of no use to a job which needs one node."""
    oldest: dict[str | None, Job] = {}
    for job in sorted((job for job in queue.jobs.values() if job.only_node in nodes), key=oldest_first):
        oldest.setdefault(job.only_node, job)
    return [job for job in oldest.values() if job.overtaken_at is None]


def _allowed(line: list[Job], people: People) -> Iterator[Job]:
    """Those of one user's jobs that quotas leave room for."""
    gpus, memory = people.headroom(line[0].user) if line else (0, 0)
    return (job for job in (line if gpus > 0 else ()) if job.gpus <= gpus and job.memory <= memory)
