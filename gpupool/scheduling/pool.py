"""The pool as the scheduler sees it, and what it may be asked for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gpupool.errors import PoolError
from gpupool.sizes import format_size
from gpupool.wire.nodes import Library

_NAMES_SHOWN = 12


class Refusal(PoolError):
    """The request cannot be granted. The text says why, and what to try instead."""


class NoSuchPlace(Refusal):
    """The request names a node or a GPU that the pool does not have."""


@dataclass(frozen=True)
class Claim:
    """What one lease takes of a GPU. With neither field set it shares the GPU and reserves nothing."""

    exclusive: bool = False
    memory: int | None = None


@dataclass(frozen=True)
class Gpu:
    node: str
    index: int
    model: str
    memory_total: int
    load_percent: int | None = None
    claims: tuple[Claim, ...] = ()
    fault: str | None = None  # why it failed its self-test
    real: bool = True  # and not a CPU device
    libraries: frozenset[Library] = frozenset()  # of its node
    drained: bool = False
    memory_free: int | None = None  # None if the readings do not tell

    @property
    def id(self) -> str:
        return f"{self.node}:{self.index}"

    @property
    def unreserved(self) -> int:
        return self.memory_total - sum(claim.memory or 0 for claim in self.claims)

    def obstacle(self, claim: Claim) -> str | None:
        """Why the claim does not fit here now, or None if it does."""
        if self.drained:
            return f"{self.id} is drained"
        if self.fault is not None:
            return f"{self.id} failed its self-test: {self.fault}"
        if any(other.exclusive for other in self.claims):
            return f"{self.id} is leased exclusively"
        if claim.exclusive and self.claims:
            return f"{self.id} is in use"
        if self.unreserved <= 0:
            return f"all the memory of {self.id} is reserved"
        if claim.memory is not None and claim.memory > self.unreserved:
            return f"{self.id} has only {format_size(self.unreserved)} unreserved"
        return None


@dataclass(frozen=True)
class Choice:
    gpu: Gpu
    reason: str


@dataclass(frozen=True)
class Pool:
    nodes: Mapping[str, bool]  # whether each is online
    gpus: tuple[Gpu, ...]

    def online_gpus(self) -> list[Gpu]:
        return [gpu for gpu in self.gpus if self.nodes[gpu.node]]

    def gpus_of(self, node: str) -> list[Gpu]:
        """The GPUs of a node that was asked for by name, which must be able to take work."""
        if node not in self.nodes:
            raise NoSuchPlace(
                f"there is no node {node!r} (the pool has {listing(sorted(self.nodes)) or 'none'}). "
                "Name one that `gpupool gpus` lists."
            )
        if not self.nodes[node]:
            raise Refusal(f"{node} is offline. Start `gpupool-agent` there, or choose another node.")
        gpus = [gpu for gpu in self.gpus if gpu.node == node]
        if not gpus:
            raise Refusal(f"{node} has no GPU. Choose a node that `gpupool gpus` lists.")
        return gpus


def least_busy_first(gpu: Gpu) -> tuple[int, int, int, str, int]:
    """A sort key. It ends with the GPU's name so that the same pool always gives the same answer."""
    return (len(gpu.claims), gpu.load_percent or 0, -gpu.unreserved, gpu.node, gpu.index)


def obstacles(gpus: Iterable[Gpu], claim: Claim) -> str:
    return listing([obstacle for gpu in gpus if (obstacle := gpu.obstacle(claim))], at_most=3)


def require_sound(gpus: list[Gpu], needed: int) -> None:
    """Refuses what would be granted only after a repair, however long one waits for sessions to end."""
    unfit = [gpu for gpu in gpus if gpu.drained or gpu.fault is not None]
    if len(gpus) - len(unfit) < needed:
        remedy = "undrain" if any(gpu.drained for gpu in unfit) else "selftest"
        raise Refusal(
            f"{obstacles(unfit, Claim())}. Use another GPU, or have an operator run `gpupool {remedy}`."
        )


def listing(items: list[str], at_most: int = _NAMES_SHOWN) -> str:
    shown = ", ".join(items[:at_most])
    return shown if len(items) <= at_most else f"{shown} and {len(items) - at_most} more"
