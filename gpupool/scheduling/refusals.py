"""Says why a request can never be granted, or why it cannot be now."""

from collections.abc import Iterator, Mapping
from itertools import islice
from operator import attrgetter

from gpupool.errors import PoolError
from gpupool.scheduling.filters import Filter
from gpupool.scheduling.gpu import Gpu, Kind, by_name
from gpupool.scheduling.pool import NoSuchPlace, NotNow, Pool, Refusal, listing, require_sound
from gpupool.scheduling.request import Place, Request
from gpupool.sizes import format_size
from gpupool.wire.batch import BORROWED

_OBSTACLES_SHOWN = 3
_ANY = Filter()

Groups = dict[Kind, Mapping[str, Gpu]]  # each kind's GPUs, by id


def refuse_the_impossible(pool: Pool, request: Request) -> None:
    """GPUs that are offline or out of service count, since they may come back."""
    if request.places:
        # Those that name a GPU first, so that one which does not exist is not taken for a lack of others.
        for part in sorted(request.parts.values(), key=lambda part: part.index is None):
            refuse_the_impossible(pool, part)
        return
    scope, groups = _in_scope(pool, request)
    suitable = _suitable(scope, groups, request)
    count = sum(map(len, suitable.values()))
    if count < request.gpus:
        memory = max(request.claim.memory or 0, request.filter.gpu_memory)
        which = f" with {format_size(memory)}" if memory else " that would do"
        raise Refusal(
            f"{request.gpus} GPUs were asked for, but {scope} has only {count}"
            f"{which if len(suitable) < len(groups) else ''}"
            f"{' besides those that were named' if request.spared else ''}. Ask for fewer with --gpus."
        )
    lost = sum(gpu.id in suitable.get(gpu.kind, ()) for node in request.unreachable for gpu in pool.at(node))
    if count - lost < request.gpus:
        raise Refusal(
            f"this machine cannot reach {listing(sorted(request.unreachable))}, and no other node has what "
            "was asked for. `gpupool doctor` checks the links."
        )


def least_memory(pool: Pool, request: Request) -> int:
    """That a request which is possible counts against a quota. Each card counts as the largest of them."""
    if request.claim.memory:
        return request.gpus * request.claim.memory
    if request.places:
        return request.gpus * max(least_memory(pool, part) // part.gpus for part in request.parts.values())
    groups = _suitable(*_in_scope(pool, request), request)
    sizes = (
        kind.memory_total for kind in sorted(groups, key=attrgetter("memory_total")) for _ in groups[kind]
    )
    return request.gpus * next(islice(sizes, request.gpus - 1, None))


def why_not_now(pool: Pool, request: Request, kept: Mapping[str, str] | None = None) -> NotNow:
    """For a request that is possible. `kept` says why it may not have some GPUs that have room."""
    for part in request.parts.values():
        with_room = (gpu for gpu in _at_its_node(pool, part) if gpu.fits(part.claim) and pool.nodes[gpu.node])
        usable = [
            gpu for gpu in with_room if gpu.id not in (kept or {}) and not part.filter.objection(gpu.kind)
        ]
        if len(usable) < part.gpus:
            return why_not_now(pool, part, kept)
    scope, groups = _in_scope(pool, request)
    groups = _suitable(scope, groups, request)

    def candidates() -> Iterator[Gpu]:
        return (
            gpu for gpus in groups.values() for gpu in gpus.values() if gpu.node not in request.unreachable
        )

    def obstacle(gpu: Gpu) -> str | None:
        if not pool.nodes[gpu.node]:
            return f"{gpu.node} is offline"
        return gpu.obstacle(request.claim) or (kept or {}).get(gpu.id)

    serving = (gpu for gpu in candidates() if pool.nodes[gpu.node] and not gpu.outage)
    if len(list(islice(serving, request.gpus))) < request.gpus:
        return _out_of_service(pool, scope, list(candidates()), request.gpus)
    # Those that are kept for others come first: a user who sees them free would wonder.
    idle = [
        pool.by_id[gpu]
        for gpu in kept or {}
        if gpu in pool.by_id and gpu in groups.get(pool.by_id[gpu].kind, ())
    ]
    found = filter(None, (obstacle(gpu) for gpus in (idle, candidates()) for gpu in gpus))
    shown = list(dict.fromkeys(islice(found, 4 * _OBSTACLES_SHOWN)))
    more = ", and so on" if len(shown) > _OBSTACLES_SHOWN else ""
    wanted = "" if request.gpus == 1 else f" for {request.gpus} GPUs"
    return NotNow(
        f"{scope} has no room{wanted} now ({', '.join(shown[:_OBSTACLES_SHOWN])}{more})",
        "Try again when a session has ended, or ask for less.",
    )


def only_larger_cards(largest: int) -> str:
    return f"only GPUs above {format_size(largest)} have room, and with no --memory they would pass a quota"


def without_advice(refusal: PoolError) -> str:
    """For a reader who has not run the command that the advice is about."""
    return str(refusal).partition(". ")[0]


def _out_of_service(pool: Pool, scope: str, gpus: list[Gpu], needed: int) -> NotNow:
    offline = sorted({gpu.node for gpu in gpus if not pool.nodes[gpu.node]})
    online = [gpu for gpu in gpus if pool.nodes[gpu.node]]
    if len(online) >= needed:
        try:
            require_sound(online, needed)
        except NotNow as refusal:
            return refusal
    if scope == "the pool" and not pool.online_gpus():
        return NotNow("no agent with a GPU is online", "Start `gpupool-agent` on a GPU node.")
    return NotNow(
        f"{listing(offline, at_most=3)} {'is' if len(offline) == 1 else 'are'} offline",
        "Start `gpupool-agent` there, or choose another node.",
    )


def _in_scope(pool: Pool, request: Request) -> tuple[str, Groups]:
    """The GPUs that the request's place allows, and what to call them."""
    if request.direct:
        scope, gpus = f"this machine ({request.home})", _for_direct(pool, request)
        if request.node is not None:
            gpus = [gpu for gpu in _at_its_node(pool, request) if gpu.real]
    elif not pool.nodes:
        raise Refusal("no agent has joined the pool with a valid token. Start `gpupool-agent` on a GPU node.")
    elif request.node is not None:
        scope, gpus = str(Place(request.node, request.index)), _at_its_node(pool, request)
    elif request.policy == "local_first":
        scope, gpus = f"this machine ({request.home})", list(pool.at(request.home))
        if not gpus:
            raise Refusal(
                "the policy local_first needs a GPU of this machine, which has none in the pool. "
                "Start `gpupool-agent` here, or use --policy auto."
            )
    elif shelves := pool.shelves(_ANY):
        return "the pool", {shelf.kind: shelf.known for shelf in shelves}
    elif not (gpus := list(pool.gpus)):
        raise Refusal("no agent with a GPU is online. Start `gpupool-agent` on a GPU node.")
    else:
        scope = "the pool"
    groups: dict[Kind, dict[str, Gpu]] = {}
    for gpu in gpus:
        if not gpu.mig:
            groups.setdefault(gpu.kind, {})[gpu.id] = gpu
    if not groups:
        raise Refusal(f"the GPUs of {scope} are split into MIG instances, which are not leased. Use others.")
    return scope, dict(groups)


def _at_its_node(pool: Pool, request: Request) -> list[Gpu]:
    own = pool.gpus_of(request.node or "", even_offline=True)
    if gpus := list(filter(request.allows_place, own)):
        return gpus
    has = f"{request.node} has {listing([gpu.id for gpu in own])}"
    if request.index is None:
        raise Refusal(f"{has}, and no GPU besides for a further vGPU. Name another node.")
    raise NoSuchPlace(f"there is no GPU {request.node}:{request.index} ({has}). Name one of those.")


def _for_direct(pool: Pool, request: Request) -> list[Gpu]:
    if request.claim.memory is not None:
        raise Refusal("--memory cannot be enforced under --direct. Drop one of them, or use --exclusive.")
    if request.policy == "remote_only":
        raise Refusal(
            "--direct uses this machine's GPUs, not those of --policy remote_only. Drop one of them."
        )
    own = pool.at(request.home)
    if not any(gpu.real for gpu in own):
        has, advice = (
            ("only a CPU device", "Run it on a GPU node") if own else ("none", "Start `gpupool-agent` here")
        )
        raise Refusal(
            f"--direct needs a real GPU of this machine, which has {has} in the pool. "
            f"{advice}, or drop --direct."
        )
    if request.node not in (None, request.home):
        raise Refusal(
            f"--direct uses the GPUs of this machine ({request.home}), not those of {request.node!r}. "
            "Drop --node, or run it there."
        )
    return [gpu for gpu in own if gpu.real]


def _suitable(scope: str, groups: Groups, request: Request) -> Groups:
    """Narrows them a wish at a time, and refuses at the first that none meets."""
    wanted, among = request.filter, "" if scope == "the pool" else f" of {scope}"
    kinds = [kind for kind in groups if wanted.takes_model(kind.model)]
    if not kinds:
        models = listing(sorted({kind.model for kind in groups}))
        raise Refusal(f"no GPU{among} is {' or '.join(wanted.models)} (there is {models}). Change --model.")
    such = "such " if len(kinds) < len(groups) else ""
    if not (labelled := [kind for kind in kinds if not wanted.lacking_labels(kind)]):
        labels = listing(sorted({label for kind in kinds for label in kind.labels})) or "none"
        raise Refusal(
            f"no {such}GPU{among} is on a node labelled {' and '.join(wanted.labels)} "
            f"(their labels: {labels}). Change --label."
        )
    such = "such " if len(labelled) < len(groups) else ""
    memory = max(request.claim.memory or 0, wanted.gpu_memory)
    if not (large := [kind for kind in labelled if kind.memory_total >= memory]):
        largest = _example(groups, max(labelled, key=lambda kind: kind.memory_total))
        raise Refusal(
            f"no {such}GPU{among} has {format_size(memory)} (the largest has "
            f"{format_size(largest.memory_total)}, on {largest.node}). "
            f"Ask for less with {'--memory' if memory == request.claim.memory else '--gpu-memory'}."
        )
    if wanted.stays and not (large := [kind for kind in large if BORROWED not in kind.labels]):
        raise Refusal(
            f"each {such}GPU{among} is only borrowed from a batch system, so neither an allocation "
            "nor --direct can have it. Use a plain `gpupool run`, or ask the batch system."
        )
    if not (able := [kind for kind in large if wanted.objection(kind) is None]):
        such = "such " if len(large) < len(groups) else ""
        closest = max(large, key=lambda kind: (kind.real, kind.capability or 0, kind.cuda or 0))
        raise Refusal(
            f"no {such}GPU{among} can run the program: {_example(groups, closest).id} "
            f"{wanted.objection(closest)}. "
            "Build it for these GPUs, or set GPUPOOL_ANY_GPU=1 to try anyway."
        )
    return {kind: groups[kind] for kind in able}


def _example(groups: Groups, kind: Kind) -> Gpu:
    return min(groups[kind].values(), key=by_name)
