"""Chooses the GPUs of a new session."""

from dataclasses import dataclass, field

from gpupool.scheduling.pool import (
    Choice,
    Claim,
    Gpu,
    Pool,
    Refusal,
    least_busy_first,
    obstacles,
    require_sound,
)
from gpupool.sizes import format_size
from gpupool.wire.api import Policy
from gpupool.wire.nodes import Library

_FREE_LOCAL = "a free local GPU"
_FREE_REMOTE = "a free remote GPU"
_SHARED_LOCAL = "a share of a local GPU"
_SHARED_REMOTE = "a share of a remote GPU"

_PREFERENCES: dict[Policy, tuple[str, ...]] = {
    "auto": (_FREE_LOCAL, _FREE_REMOTE, _SHARED_LOCAL, _SHARED_REMOTE),
    "local_first": (_FREE_LOCAL, _SHARED_LOCAL),
    "remote_only": (_FREE_REMOTE, _SHARED_REMOTE, _FREE_LOCAL, _SHARED_LOCAL),
}


@dataclass(frozen=True)
class Request:
    gpus: int = 1
    claim: Claim = field(default_factory=Claim)
    policy: Policy = "auto"
    node: str | None = None  # overrides the policy
    home: str | None = None  # the node that the program runs on, if its machine is one
    direct: bool = False  # the program needs the driver of its own machine
    libraries: frozenset[Library] = frozenset()  # that the program may come to need


def place(pool: Pool, request: Request) -> list[Choice]:
    """A different GPU for each vGPU, best first, or a `Refusal`."""
    scope, candidates = (_direct_candidates if request.direct else _candidates)(pool, request)
    candidates = _large_enough(scope, candidates, request)
    require_sound(candidates, request.gpus)
    fitting = [gpu for gpu in candidates if gpu.obstacle(request.claim) is None]
    if len(fitting) < request.gpus:
        wanted = "" if request.gpus == 1 else f" for {request.gpus} GPUs"
        raise Refusal(
            f"{scope} has no room{wanted} now ({obstacles(candidates, request.claim)}). "
            "Try again when a session has ended, or ask for less."
        )
    preferences = _PREFERENCES[request.policy if request.node is None else "auto"]
    choices = [Choice(gpu, _standing(gpu, request.home)) for gpu in fitting]
    choices.sort(key=lambda choice: (preferences.index(choice.reason), least_busy_first(choice.gpu)))
    choices.sort(key=lambda choice: len(request.libraries - choice.gpu.libraries))
    return choices[: request.gpus]


def _standing(gpu: Gpu, home: str | None) -> str:
    if gpu.node == home:
        return _SHARED_LOCAL if gpu.claims else _FREE_LOCAL
    return _SHARED_REMOTE if gpu.claims else _FREE_REMOTE


def _candidates(pool: Pool, request: Request) -> tuple[str, list[Gpu]]:
    """The GPUs that the request may have, and what to call them in a refusal."""
    if not pool.nodes:
        raise Refusal("no agent has joined the pool, so it has no GPUs. Start `gpupool-agent` on a GPU node.")
    if request.node is not None:
        return request.node, pool.gpus_of(request.node)
    if request.policy == "local_first":
        local = [gpu for gpu in pool.online_gpus() if gpu.node == request.home]
        if not local:
            raise Refusal(
                "the policy local_first needs a GPU of this machine, which has none in the pool. "
                "Start `gpupool-agent` here, or use --policy auto."
            )
        return f"this machine ({request.home})", local
    if gpus := pool.online_gpus():
        return "the pool", gpus
    raise Refusal("no agent with a GPU is online. Start `gpupool-agent` on a GPU node.")


def _direct_candidates(pool: Pool, request: Request) -> tuple[str, list[Gpu]]:
    if request.claim.memory is not None:
        raise Refusal("--memory cannot be enforced under --direct. Drop one of them, or use --exclusive.")
    if request.policy == "remote_only":
        raise Refusal(
            "--direct uses this machine's GPUs, not those of --policy remote_only. Drop one of them."
        )
    own = [gpu for gpu in pool.online_gpus() if gpu.node == request.home]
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
    return f"this machine ({request.home})", [gpu for gpu in own if gpu.real]


def _large_enough(scope: str, gpus: list[Gpu], request: Request) -> list[Gpu]:
    """Refuses what no amount of waiting would grant."""
    memory = request.claim.memory or 0
    large = [gpu for gpu in gpus if gpu.memory_total >= memory]
    if not large:
        largest = max(gpus, key=lambda gpu: gpu.memory_total)
        among = "" if scope == "the pool" else f" of {scope}"
        raise Refusal(
            f"no GPU{among} has {format_size(memory)} (the largest has {format_size(largest.memory_total)}, "
            f"on {largest.node}). Ask for less with --memory."
        )
    if len(large) < request.gpus:
        sized = f" with {format_size(memory)}" if len(large) < len(gpus) else ""
        raise Refusal(
            f"{request.gpus} GPUs were asked for, but {scope} has only {len(large)}{sized} online. "
            "Ask for fewer with --gpus."
        )
    return large
