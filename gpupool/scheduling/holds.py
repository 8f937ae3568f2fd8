"""What is kept for jobs that were first passed `PATIENCE_SECONDS` ago: GPUs, and room in their quotas."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from heapq import merge
from itertools import islice
from math import ceil

from gpupool.scheduling import gangs, placement
from gpupool.scheduling.gpu import Claim, Gpu, least_busy_first
from gpupool.scheduling.jobs import Alike, Job, Queue, oldest_first
from gpupool.scheduling.people import People, Use
from gpupool.scheduling.pool import Pool, Shelf
from gpupool.scheduling.request import Request

PATIENCE_SECONDS = 300.0
# GPUs that are kept stand idle, so few jobs may gather them from the whole pool at once.
_MOST_GATHERING = 4


@dataclass(frozen=True)
class Hold:
    job: Job
    gpus: frozenset[str]
    after: People  # the quotas as they are for those behind it


def holds(pool: Pool, queue: Queue, people: People, now: float) -> list[Hold]:
    """The most deserving first."""
    overdue = [job for job in queue.overtaken.values() if now - (job.overtaken_at or 0) >= PATIENCE_SECONDS]
    found: list[Hold] = []
    taken: set[str] = set()
    gathering, sizes = 0, pool.sizes()
    served: set[tuple[str, int | None]] = set()  # shapes, each with the largest card that was allowed
    use_in_service = uses_in_service(pool)
    for job in sorted(overdue, key=lambda job: (-job.priority, job.overtaken_at, oldest_first(job))):
        if (job.only_node is None and gathering == _MOST_GATHERING) or not (use := use_in_service(job)):
            continue
        gpus = frozenset[str]()
        if in_the_way := people.in_the_way(job.user, use):
            if not all(quota.could_cover(use) for quota in in_the_way):
                continue
        elif (alike := (job.shape, largest := job.largest_card(sizes, people))) in served:
            continue
        else:
            served.add(alike)
            if job.ranks:
                gpus = _nearest_for_ranks(pool, job, largest, taken)
            else:
                gpus = _nearest_to_fitting(pool, job.request.up_to(largest), taken)
        after = people.keeping(job.user, use)
        if gpus or after is not people:
            found.append(Hold(job, gpus, after))
            taken |= gpus
            gathering += job.only_node is None and bool(gpus)
            people = after
    return found


def ahead_of(job: Job, kept: list[Hold]) -> list[Hold]:
    own = next((place for place, hold in enumerate(kept) if hold.job.id == job.id), None)
    return [hold for hold in kept[:own] if hold.job.priority >= job.priority]


def kept_gpus(kept: list[Hold]) -> dict[str, str]:
    """Why nobody else may have each."""
    return {gpu: why_kept(gpu) for hold in kept for gpu in hold.gpus}


def why_kept(gpu: str) -> str:
    return f"{gpu} is kept for a session that has waited long"


def uses_in_service(pool: Pool) -> Callable[[Job], Use | None]:
    """The least that a job would count against a quota, if it needs no repair and no outsider's leaving."""
    known: dict[str, Use | None] = {}

    def use_of(job: Job) -> Use | None:
        if job.ranks and job.shape not in known:
            known[job.shape] = _use_of_ranks(pool, job)
        elif job.shape not in known:
            size = _least_card(pool, job.request)
            known[job.shape] = (
                None if size is None else Use(job.gpus, job.gpus * (job.request.claim.memory or size))
            )
        return known[job.shape]

    return use_of


def _use_of_ranks(pool: Pool, job: Job) -> Use | None:
    memory = 0
    for alike in job.alike:
        fewest = max(alike.request.gpus, _cards_for(pool, alike, alike.vgpus, max))
        if (size := _least_card(pool, replace(alike.request, gpus=fewest))) is None:
            return None
        memory += alike.vgpus * (alike.request.claim.memory or size)
    return Use(job.gpus, memory)


def _nearest_for_ranks(pool: Pool, job: Job, largest: int | None, taken: Set[str]) -> frozenset[str]:
    """The GPUs that seat some of them now, and as many more as would seat the rest once they are empty."""
    chosen: set[str] = set()
    for alike in sorted(job.alike, key=lambda alike: gangs.hardest_first(pool, alike.request)):
        request, missing, barred = alike.request.up_to(largest), alike.vgpus, chosen.union(taken)
        for gpu in placement.fitting(pool, request, barred):
            chosen.add(gpu.id)
            if (missing := missing - alike.seats_in(gpu.room)) <= 0:
                break
        else:
            more = replace(request, gpus=_cards_for(pool, alike, missing, min))
            chosen |= _nearest_to_fitting(pool, more, chosen.union(taken))
    return frozenset(chosen)


def _cards_for(pool: Pool, alike: Alike, vgpus: int, pick: Callable[[list[int]], int]) -> int:
    """If all were of the size that is picked, among those in service that would do."""
    if alike.request.only_node:
        sizes = [gpu.memory_total for gpu in _own(pool, alike.request)]
    else:
        sizes = [shelf.kind.memory_total for shelf in _shelves(pool, alike.request) if shelf.in_service]
    return ceil(vgpus / alike.seats_in(pick(sizes))) if sizes else vgpus


def _least_card(pool: Pool, request: Request) -> int | None:
    """The size up to which there are enough that are worth waiting for."""
    if request.places:
        sizes = [_least_card(pool, part) or 0 for part in request.parts.values()]
        return max(sizes) if all(sizes) else None
    if request.only_node:
        own = sorted(gpu.memory_total for gpu in _own(pool, request))
        return own[request.gpus - 1] if len(own) >= request.gpus and pool.nodes[request.only_node] else None
    missing = request.gpus
    for shelf in sorted(_shelves(pool, request), key=lambda shelf: shelf.kind.memory_total):
        missing -= shelf.in_service - len(shelf.with_outsiders)
        if missing > 0 and not request.claim.exclusive:
            usable = (
                gpu for gpu in shelf.with_outsiders.values() if not gpu.is_barred_by_outsiders(request.claim)
            )
            missing -= len(list(islice(usable, missing)))
        if missing <= 0:
            return shelf.kind.memory_total
    return None


def _nearest_to_fitting(pool: Pool, request: Request, taken: Set[str]) -> frozenset[str]:
    """Those that it fits on, then those with the fewest leases to wait for. Full ones need no keeping."""
    if request.places:
        return frozenset().union(*(_nearest_to_fitting(pool, part, taken) for part in request.parts.values()))
    if request.only_node:
        with_room = [sorted((gpu for gpu in _own(pool, request) if gpu.fits(Claim())), key=least_busy_first)]
    else:
        with_room = [shelf.shared for shelf in _shelves(pool, request) if shelf.shared]
    chosen = {gpu.id for gpu in islice(placement.fitting(pool, request, taken), request.gpus)}
    if missing := request.gpus - len(chosen):
        others = (
            gpu.id
            for gpu in merge(*with_room, key=least_busy_first)
            if not (
                gpu.id in chosen
                or gpu.id in taken
                or gpu.node in request.unreachable
                or gpu.is_barred_by_outsiders(request.claim)
            )
        )
        return frozenset(chosen).union(islice(others, missing))
    return frozenset(chosen)


def _own(pool: Pool, request: Request) -> list[Gpu]:
    """Those of its one node that are worth waiting for."""
    claim = request.claim
    return [
        gpu
        for gpu in pool.at(request.only_node)
        if not (gpu.outage or gpu.is_barred_by_outsiders(claim))
        and gpu.memory_total >= (claim.memory or 0)
        and placement.suits(gpu, request)
        and request.allows_place(gpu)
    ]


def _shelves(pool: Pool, request: Request) -> list[Shelf]:
    memory = request.claim.memory or 0
    return [shelf for shelf in pool.shelves(request.filter) if shelf.kind.memory_total >= memory]
