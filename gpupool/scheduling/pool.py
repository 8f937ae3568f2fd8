"""The pool as the scheduler sees it, sorted so that a decision need not look at every GPU."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from gpupool.errors import PoolError
from gpupool.scheduling.filters import Filter
from gpupool.scheduling.gpu import Claim, Gpu, Kind, least_busy_first

_NAMES_SHOWN = 12
_FILTERS_KEPT = 4096


class Refusal(PoolError):
    """The request cannot be granted. The text says why, and what to try instead."""


class NoSuchPlace(Refusal):
    """The request names a node or a GPU that the pool does not have."""


class NotNow(Refusal):
    """It may be granted after a wait."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(f"{reason}. {advice}")
        self.reason = reason


@dataclass(frozen=True)
class Choice:
    gpu: Gpu
    reason: str


@dataclass
class Shelf:
    """The GPUs of one kind. Those with MIG are on none."""

    kind: Kind
    known: dict[str, Gpu] = field(default_factory=dict)  # also those that are offline
    in_service: int = 0
    with_outsiders: dict[str, Gpu] = field(default_factory=dict)  # of those in service
    # Those that have room, the least busy first.
    free: list[Gpu] = field(default_factory=list)
    shared: list[Gpu] = field(default_factory=list)
    roomiest: list[Gpu] = field(default_factory=list)  # the shared ones again

    def orders_with(self, gpu: Gpu) -> list[tuple[list[Gpu], Callable[[Gpu], Any]]]:
        if gpu.sharers:
            return [(self.shared, least_busy_first), (self.roomiest, _roomiest_first)]
        return [(self.free, least_busy_first)]


class Pool:
    """Decisions leave it as it was. Whoever keeps it brings it up to date a node at a time."""

    def __init__(self, nodes: Mapping[str, bool] | None = None, gpus: Iterable[Gpu] = ()) -> None:
        self.nodes: dict[str, bool] = {}  # whether each is online
        self.by_id: dict[str, Gpu] = {}
        self.nodes_with_room: dict[str, float] = {}  # each with its GPUs' best offer
        self._by_node: dict[str, tuple[Gpu, ...]] = {}
        self._shelves: dict[Kind, Shelf] = {}
        self._suitable: dict[str, list[Shelf]] = {}
        of_node: dict[str, list[Gpu]] = {node: [] for node in nodes or {}}
        for gpu in gpus:
            of_node[gpu.node].append(gpu)
        for node, online in (nodes or {}).items():
            self.put(node, of_node[node], online)

    def put(self, node: str, gpus: Iterable[Gpu], online: bool = True) -> None:
        former = self._take_out(node)
        self.nodes[node], self._by_node[node] = online, tuple(gpus)
        self._forget(former, self._by_node[node])
        for gpu in self._by_node[node]:
            self.by_id[gpu.id] = gpu
            if not gpu.mig:
                self._shelve(gpu, online)

    def remove(self, node: str) -> None:
        self._forget(self._take_out(node), ())
        self.nodes.pop(node, None)

    @contextmanager
    def trial(self) -> Iterator[Callable[[Gpu, Claim], None]]:
        """Gives a way to add leases to GPUs that are online, which are all taken back at the end."""
        before: dict[str, tuple[Gpu, ...]] = {}

        def lease(gpu: Gpu, claim: Claim) -> None:
            before.setdefault(gpu.node, own := self.at(gpu.node))
            self.put(gpu.node, (each.with_lease(claim, 0) if each.id == gpu.id else each for each in own))

        try:
            yield lease
        finally:
            for node, gpus in before.items():
                self.put(node, gpus)

    @property
    def gpus(self) -> Iterable[Gpu]:
        return self.by_id.values()

    def online_gpus(self) -> list[Gpu]:
        return [gpu for gpu in self.gpus if self.nodes[gpu.node]]

    def at(self, node: str | None) -> tuple[Gpu, ...]:
        return self._by_node.get(node or "", ())

    def gpus_of(self, node: str, *, even_offline: bool = False) -> list[Gpu]:
        """The GPUs of a node that was asked for by name, which must be able to take work."""
        if node not in self.nodes:
            raise NoSuchPlace(
                f"there is no node {node!r} (the pool has {listing(sorted(self.nodes)) or 'none'}). "
                "Name one that `gpupool gpus` lists."
            )
        if not (self.nodes[node] or (even_offline and self._by_node[node])):
            raise NotNow(f"{node} is offline", "Start `gpupool-agent` there, or choose another node.")
        if not self._by_node[node]:
            raise Refusal(f"{node} has no GPU. Choose a node that `gpupool gpus` lists.")
        return list(self._by_node[node])

    def shelves(self, wanted: Filter) -> list[Shelf]:
        if (found := self._suitable.get(wanted.key)) is None:
            if len(self._suitable) > _FILTERS_KEPT:
                self._suitable.clear()
            found = [shelf for kind, shelf in self._shelves.items() if wanted.objection(kind) is None]
            self._suitable[wanted.key] = found
        return found

    def sizes(self) -> list[int]:
        """Of its cards' memory, each once, the smallest first."""
        return sorted({kind.memory_total for kind in self._shelves})

    def fitting(self, wanted: Filter, claim: Claim) -> Iterator[Gpu]:
        memory = claim.memory or 1
        for shelf in self.shelves(wanted):
            if shelf.free and shelf.kind.memory_total >= memory:
                yield from shelf.free
            for gpu in () if claim.exclusive else shelf.roomiest:
                if gpu.room < memory:
                    break
                yield gpu

    def best_offer(self, avoid: Set[str]) -> float:
        best = 0.0
        for shelf in self._shelves.values():
            for gpus in (shelf.free, shelf.roomiest):
                if gpus and (gpu := next((gpu for gpu in gpus if gpu.id not in avoid), None)):
                    best = max(best, gpu.offer)
        return best

    def _shelve(self, gpu: Gpu, online: bool) -> None:
        if gpu.kind not in self._shelves:
            self._shelves[gpu.kind] = Shelf(gpu.kind)
            self._suitable.clear()
        shelf = self._shelves[gpu.kind]
        shelf.known[gpu.id] = gpu
        if online and not gpu.outage:
            shelf.in_service += 1
            if gpu.outsiders:
                shelf.with_outsiders[gpu.id] = gpu
        if online and gpu.room:
            self.nodes_with_room[gpu.node] = max(gpu.offer, self.nodes_with_room.get(gpu.node, 0))
            for gpus, key in shelf.orders_with(gpu):
                insort(gpus, gpu, key=key)

    def _take_out(self, node: str) -> tuple[Gpu, ...]:
        former, online = self._by_node.pop(node, ()), self.nodes.get(node, False)
        self.nodes_with_room.pop(node, None)
        for gpu in former:
            if not gpu.mig:
                shelf = self._shelves[gpu.kind]
                shelf.in_service -= online and not gpu.outage
                shelf.with_outsiders.pop(gpu.id, None)
                for gpus, key in shelf.orders_with(gpu) if online and gpu.room else ():
                    del gpus[bisect_left(gpus, key(gpu), key=key)]
        return former

    def _forget(self, former: Iterable[Gpu], present: Iterable[Gpu]) -> None:
        """Those that stay keep their places in the order, so that the same reasons are given for a wait."""
        staying = {gpu.id: (gpu.kind, gpu.mig) for gpu in present}
        for gpu in former:
            if gpu.id not in staying:
                del self.by_id[gpu.id]
            if not gpu.mig and staying.get(gpu.id) != (gpu.kind, False):
                del self._shelves[gpu.kind].known[gpu.id]
                if not self._shelves[gpu.kind].known:
                    del self._shelves[gpu.kind]
                    self._suitable.clear()


def _roomiest_first(gpu: Gpu) -> tuple[int, str]:
    return -gpu.room, gpu.id


def obstacles(gpus: Iterable[Gpu], claim: Claim) -> str:
    return listing([obstacle for gpu in gpus if (obstacle := gpu.obstacle(claim))], at_most=3)


def require_sound(gpus: list[Gpu], needed: int) -> None:
    """Refuses what would be granted only after a repair, however long one waits for sessions to end."""
    unfit = [gpu for gpu in gpus if gpu.outage]
    if len(gpus) - len(unfit) < needed:
        remedy = "undrain" if any(gpu.drained or gpu.withdrawn for gpu in unfit) else "selftest"
        advice = "" if all(gpu.mig for gpu in unfit) else f", or have an operator run `gpupool {remedy}`"
        raise NotNow(obstacles(unfit, Claim()), f"Use another GPU{advice}.")


def listing(items: list[str], at_most: int = _NAMES_SHOWN) -> str:
    shown = ", ".join(items[:at_most])
    return shown if len(items) <= at_most else f"{shown} and {len(items) - at_most} more"
