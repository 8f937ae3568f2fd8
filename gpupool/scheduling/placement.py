"""Chooses the GPUs of a new session."""

from collections.abc import Iterator, Set
from functools import cache
from heapq import merge
from itertools import islice

from gpupool.scheduling.gpu import Gpu, Kind, least_busy_first
from gpupool.scheduling.pool import Choice, Pool
from gpupool.scheduling.refusals import refuse_the_impossible, why_not_now
from gpupool.scheduling.request import Request
from gpupool.sizes import format_size
from gpupool.wire.api import Policy

_FREE_LOCAL = "a free local GPU"
_FREE_REMOTE = "a free remote GPU"
_SHARED_LOCAL = "a share of a local GPU"
_SHARED_REMOTE = "a share of a remote GPU"

_PREFERENCES: dict[Policy, tuple[str, ...]] = {
    "auto": (_FREE_LOCAL, _FREE_REMOTE, _SHARED_LOCAL, _SHARED_REMOTE),
    "local_first": (_FREE_LOCAL, _SHARED_LOCAL),
    "remote_only": (_FREE_REMOTE, _SHARED_REMOTE, _FREE_LOCAL, _SHARED_LOCAL),
}


def place(pool: Pool, request: Request) -> list[Choice]:
    """A different GPU for each vGPU, best first, or a `Refusal`."""
    refuse_the_impossible(pool, request)
    if not fits(pool, request):
        raise why_not_now(pool, request)
    return choose(pool, request)


def fits(pool: Pool, request: Request, avoid: Set[str] = frozenset()) -> bool:
    """`avoid` holds GPUs' ids."""
    return next(islice(fitting(pool, request, avoid), request.gpus - 1, None), None) is not None


def fitting(pool: Pool, request: Request, avoid: Set[str] = frozenset()) -> Iterator[Gpu]:
    if request.places:
        parts = request.parts.values()
        return (gpu for part in parts for gpu in islice(fitting(pool, part, avoid), part.gpus))
    if request.only_node is None:
        gpus = pool.fitting(request.filter, request.claim)
    elif request.only_node in pool.nodes_with_room:
        with_room = (gpu for gpu in pool.at(request.only_node) if gpu.fits(request.claim))
        gpus = (gpu for gpu in with_room if suits(gpu, request) and request.allows_place(gpu))
    else:
        return iter(())
    return (gpu for gpu in gpus if gpu.id not in avoid and gpu.node not in request.unreachable)


def suits(gpu: Gpu, request: Request) -> bool:
    return (gpu.real or not request.direct) and request.filter.objection(gpu.kind) is None


def choose(pool: Pool, request: Request, avoid: Set[str] = frozenset()) -> list[Choice]:
    """For a request that fits."""
    if request.places:
        chosen = {place: iter(choose(pool, part, avoid)) for place, part in request.parts.items()}
        return [next(chosen[place]) for place in request.places]
    preferences = _PREFERENCES[request.policy if request.node is None else "auto"]
    home_models = _home_models(pool, request)

    @cache
    def merit(kind: Kind, standing: str) -> tuple[int, int, bool]:
        lacking = len(request.libraries - kind.libraries)
        return lacking, preferences.index(standing), bool(home_models) and kind.model not in home_models

    def rank(gpu: Gpu) -> tuple[object, ...]:
        cost = gpu.busyness + request.cost_of_link(gpu.node)
        return merit(gpu.kind, _standing(gpu, request.home)), cost, least_busy_first(gpu)

    if request.only_node is not None:
        finalists = list(fitting(pool, request, avoid))
    else:
        shelves = [each for each in pool.shelves(request.filter) if each.free or each.shared]
        tiers: dict[tuple[int, int, bool], list[list[Gpu]]] = {}
        for shelf in (each for each in shelves if each.kind.memory_total >= (request.claim.memory or 0)):
            tiers.setdefault(merit(shelf.kind, _FREE_REMOTE), []).append(shelf.free)
            if shelf.shared and shelf.roomiest[0].fits(request.claim):
                tiers.setdefault(merit(shelf.kind, _SHARED_REMOTE), []).append(shelf.shared)
        finalists = []
        for tier in sorted(tiers):
            if len(finalists) < request.gpus:
                finalists += _least_busy_remote(tiers[tier], request, avoid)
        # The order of the shelves knows nothing of links, so the nodes that are nearer than usual come too.
        kinds = {shelf.kind for shelf in shelves}
        near = (gpu for node in request.near_nodes if node in pool.nodes_with_room for gpu in pool.at(node))
        finalists += [
            gpu for gpu in near if gpu.fits(request.claim) and gpu.kind in kinds and gpu.id not in avoid
        ]
    return [Choice(gpu, reason_for(gpu, request)) for gpu in sorted(finalists, key=rank)[: request.gpus]]


def why_never_home(pool: Pool, request: Request, gpu: Gpu) -> str | None:
    """What keeps a vGPU on this GPU from ever moving to its own machine."""
    if gpu.node == request.home or gpu.model in _home_models(pool, request):
        return None
    own = [each for each in pool.at(request.home) if not each.mig]
    if not own:
        return "its machine has no GPU in the pool"
    if alike := next((each for each in own if each.model == gpu.model), None):
        return f"{alike.id} {request.filter.objection(alike.kind) or 'is too small'}"
    return f"a move needs the same model, and {request.home} has {own[0].model}, not {gpu.model}"


def _least_busy_remote(tier: list[list[Gpu]], request: Request, avoid: Set[str]) -> Iterator[Gpu]:
    """Until there are enough over links that are no slower than usual, which no later one could beat."""
    missing, barred = request.gpus, request.near_nodes | request.unreachable
    for gpu in merge(*tier, key=least_busy_first):
        if gpu.node not in barred and gpu.id not in avoid and gpu.fits(request.claim):
            yield gpu
            if not (missing := missing - (request.cost_of_link(gpu.node) <= request.unmeasured_link_cost)):
                return


def _home_models(pool: Pool, request: Request) -> set[str]:
    usable = (gpu for gpu in pool.at(request.home) if not gpu.mig and suits(gpu, request))
    return {gpu.model for gpu in usable if gpu.memory_total >= (request.claim.memory or 0)}


def _standing(gpu: Gpu, home: str | None) -> str:
    if gpu.node == home:
        return _SHARED_LOCAL if gpu.sharers else _FREE_LOCAL
    return _SHARED_REMOTE if gpu.sharers else _FREE_REMOTE


def reason_for(gpu: Gpu, request: Request) -> str:
    numbers = []
    if gpu.sharers and gpu.load_percent is not None:
        numbers.append(f"{gpu.load_percent}% load")
    if gpu.node != request.home and (link := request.links.get(gpu.node)):
        numbers.append(f"a link of {link.round_trip_ms:.2g} ms and {format_size(link.rate)}/s")
    return _standing(gpu, request.home) + (f", with {' and '.join(numbers)}" if numbers else "")
