"""Chooses the GPUs of all the ranks of a job, or of none."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import replace
from heapq import nsmallest
from itertools import accumulate, groupby

from gpupool.scheduling import placement, refusals
from gpupool.scheduling.gpu import Gpu, least_busy_first
from gpupool.scheduling.jobs import Alike, Job
from gpupool.scheduling.pool import Choice, Pool, Refusal
from gpupool.scheduling.request import Request
from gpupool.sizes import format_size

# Chooses for one rank that fits. It is told how many of the job's vGPUs each GPU has so far.
Way = Callable[[Pool, Request, Set[str], Counter[str]], list[Choice]]


def choose(pool: Pool, job: Job, avoid: Set[str] = frozenset(), largest: int | None = None) -> list[Choice]:
    """For each rank's vGPUs in turn. Empty if they do not all fit."""
    if _first_short(pool, job, avoid, largest):
        return []
    requests = [rank.request.up_to(largest) for rank in job.ranks]
    return _deal(pool, requests, avoid, _spread) or _deal(pool, requests, avoid, _pack)


def refuse_the_impossible(pool: Pool, job: Job) -> None:
    """For ranks that are each possible. GPUs that are offline or out of service count."""
    if choose(idle := Pool(dict.fromkeys(pool.nodes, True), map(_idle, pool.gpus)), job):
        return
    if short := _first_short(idle, job, frozenset(), None):
        claim = short.request.claim
        kind = "exclusive GPUs" if claim.exclusive else f"shares of {format_size(claim.memory or 0)}"
        there = sum(_seats(idle, short, frozenset()))
        why = f"they ask for {short.vgpus} {kind}, and {short.request.only_node or 'the pool'} has {there}"
    else:
        why = "some need GPUs that others of them would fill"
    raise Refusal(
        f"the job's {len(job.ranks)} ranks can never have their GPUs together: {why}. "
        "Start fewer, let them share with less --memory and no --exclusive, or use --alone."
    )


def why_not_now(pool: Pool, job: Job, kept: Mapping[str, str], largest: int | None) -> str:
    """For a job that does not fit."""
    ranks = f"its {len(job.ranks)} ranks"
    if (short := _first_short(pool, job, kept.keys(), None)) is None:
        if largest is not None and choose(pool, job, kept.keys()):
            return refusals.only_larger_cards(largest)
        return f"there is no room now for {ranks} together"
    if not (seats := sum(_seats(pool, short, kept.keys()))) or short.ranks == 1:
        try:
            refusals.refuse_the_impossible(pool, short.request)
        except Refusal as refusal:  # its GPUs have left the pool
            return refusals.without_advice(refusal)
        return f"{refusals.why_not_now(pool, short.request, kept).reason}, for {ranks}"
    scope = short.request.only_node or "the pool"
    return f"{scope} has room now for {seats} of the {short.vgpus} vGPUs that {ranks} need there"


def _first_short(pool: Pool, job: Job, avoid: Set[str], largest: int | None) -> Alike | None:
    """Ranks that would not fit even without the others. It is quick, and rules out most jobs that wait."""
    for alike in job.alike:
        seats = accumulate(_seats(pool, alike._replace(request=alike.request.up_to(largest)), avoid))
        if not any(so_far >= alike.vgpus for so_far in seats):
            return alike
    return None


def _seats(pool: Pool, alike: Alike, avoid: Set[str]) -> Iterator[int]:
    return (alike.seats_in(gpu.room) for gpu in placement.fitting(pool, alike.request, avoid))


def _deal(pool: Pool, requests: list[Request], avoid: Set[str], way: Way) -> list[Choice]:
    chosen: dict[int, list[Choice]] = {}
    own: Counter[str] = Counter()
    difficulty = [hardest_first(pool, request) for request in requests]
    with pool.trial() as lease:

        def take(rank: int, choices: list[Choice]) -> None:
            if len(choices) == len(pool.by_id) and not requests[rank].places:
                # Ranks that have all of an allocation's GPUs choose among them by number.
                order = list(pool.by_id)
                choices.sort(key=lambda choice: order.index(choice.gpu.id))
            chosen[rank] = choices
            for choice in choices:
                lease(choice.gpu, requests[rank].claim)
                own[choice.gpu.id] += 1

        for _, group in groupby(
            sorted(range(len(requests)), key=difficulty.__getitem__), difficulty.__getitem__
        ):
            ranks = list(group)
            # No rank takes from afar what is free for another at its home.
            for rank in ranks:
                if _has_enough_at_home(pool, request := requests[rank], avoid):
                    take(rank, way(pool, request, avoid, own))
            for rank in (rank for rank in ranks if rank not in chosen):
                if not placement.fits(pool, requests[rank], avoid):
                    return []
                take(rank, way(pool, requests[rank], avoid, own))
    return [choice for rank in sorted(chosen) for choice in chosen[rank]]


def hardest_first(pool: Pool, request: Request) -> tuple[int, ...]:
    named = sum(place.gpu is not None for place in request.places) + (request.index is not None)
    is_tied = bool(request.places or request.only_node)
    suitable = sum(len(shelf.known) for shelf in pool.shelves(request.filter))
    return -named, -is_tied, suitable, -request.claim.exclusive, -(request.claim.memory or 0), -request.gpus


def _has_enough_at_home(pool: Pool, request: Request, avoid: Set[str]) -> bool:
    free = sum(not gpu.sharers and gpu.fits(request.claim) for gpu in pool.at(request.home))
    return free >= request.gpus and placement.fits(pool, request, avoid)


def _spread(pool: Pool, request: Request, avoid: Set[str], own: Counter[str]) -> list[Choice]:
    """As the rank would choose alone, but evenly over the GPUs that the job's ranks share."""
    choices = placement.choose(pool, request, avoid)
    if most := max(own[choice.gpu.id] for choice in choices):
        fuller = {gpu for gpu, vgpus in own.items() if vgpus >= most}
        if len(fuller) < len(own) and placement.fits(pool, request, barred := fuller.union(avoid)):
            return placement.choose(pool, request, barred)
    return choices


def _pack(pool: Pool, request: Request, avoid: Set[str], own: Counter[str]) -> list[Choice]:
    """For when spreading leaves no room for the last ranks."""
    if request.places:
        return placement.choose(pool, request, avoid)

    def tightest_first(gpu: Gpu) -> tuple[object, ...]:
        # Ranks with several vGPUs need several GPUs with room, up to the last of them.
        keeps_many_open = request.gpus > 1 and request.claim.memory
        return (-gpu.room,) if keeps_many_open else (not gpu.sharers, gpu.room), least_busy_first(gpu)

    gpus = nsmallest(request.gpus, placement.fitting(pool, request, avoid), key=tightest_first)
    return [Choice(gpu, placement.reason_for(gpu, request)) for gpu in gpus]


def _idle(gpu: Gpu) -> Gpu:
    return replace(
        gpu,
        claims=(),
        outsiders=0,
        memory_free=None,
        fault=None,
        drained=False,
        withdrawn=None,
        load_percent=None,
    )
