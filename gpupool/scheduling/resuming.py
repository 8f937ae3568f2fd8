"""Chooses the GPU on which a parked vGPU comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpupool.scheduling.destination import Objection, named_gpus
from gpupool.scheduling.gpu import Claim, Gpu, by_name, least_busy_first
from gpupool.scheduling.pool import Choice, Pool, listing
from gpupool.sizes import format_size


@dataclass(frozen=True)
class Parked:
    source: Gpu  # where it last lay, on the node that holds its state
    claim: Claim = field(default_factory=Claim)
    memory: int = 0  # that its state needs
    home: str | None = None
    to: str | None = None  # None: anywhere
    avoid: Mapping[str, str] = field(default_factory=dict)  # GPUs' ids, each with the reason
    objection: Objection | None = field(default=None, compare=False)
    siblings: frozenset[str] = frozenset()  # the GPUs that its session holds


@dataclass(frozen=True)
class Wait:
    reason: str


def candidates(pool: Pool, parked: Parked) -> list[Gpu]:
    """The GPUs worth waiting for, online or not. Raises a `Refusal` if `to` can name none."""
    if parked.to is None:
        return [gpu for gpu in pool.gpus if gpu.model == parked.source.model]
    return named_gpus(pool, parked.to, parked.source, parked.home, even_offline=True)


def choose_resumption(pool: Pool, parked: Parked) -> Choice | Wait:
    """Apart from its session's other vGPUs if it can; then at home, beside its state, or the least busy."""
    gpus = sorted(candidates(pool, parked), key=by_name)
    found = [(gpu, obstacle_to_resuming(pool, gpu, parked)) for gpu in gpus]
    if not found:
        return Wait(f"the pool has no {parked.source.model}")
    fitting = [gpu for gpu, obstacle in found if obstacle is None]
    if not fitting:
        return Wait(listing([obstacle for _, obstacle in found if obstacle], at_most=3))
    best = min(
        fitting,
        key=lambda gpu: (
            gpu.id in parked.siblings,
            gpu.node != parked.home,
            gpu.node != parked.source.node,
            least_busy_first(gpu),
        ),
    )
    return Choice(best, "a GPU of the same model with room for its parked state")


def obstacle_to_resuming(pool: Pool, gpu: Gpu, parked: Parked) -> str | None:
    if not pool.nodes.get(gpu.node):
        return f"{gpu.id} is offline"
    free = gpu.available
    if free < parked.memory and gpu.unreserved >= (parked.claim.memory or 1) and not gpu.outage:
        return f"{gpu.id} has {format_size(free)} free of the {format_size(parked.memory)} needed"
    obstacle = gpu.obstacle(parked.claim) or parked.avoid.get(gpu.id)
    return obstacle or (parked.objection(gpu) if parked.objection else None)
