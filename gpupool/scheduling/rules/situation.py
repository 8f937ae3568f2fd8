"""What rules look at, and what they answer."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gpupool.scheduling.gpu import Claim, Gpu
from gpupool.scheduling.jobs import Queue
from gpupool.scheduling.people import People
from gpupool.scheduling.pool import Pool
from gpupool.scheduling.request import Request
from gpupool.wire.nodes import Activity
from gpupool.wire.rules import Deed

_UNKNOWN = Activity()


@dataclass(frozen=True)
class Placed:
    """A vGPU that lies on a GPU."""

    session: str
    vgpu: int
    lease: str
    gpu: str
    claim: Claim
    request: Request  # its session's
    started_at: float
    pinned: bool = False  # by --node, remote_only or a person's move
    movable: bool = True  # and not --direct or an allocation
    confined: bool = False  # to an allocation's GPUs
    moving: bool = False  # it, or another vGPU of its session
    moved_at: tuple[float, ...] = ()  # its moves of late, done or not
    failed_at: tuple[float, ...] = ()  # the moves and parks that have failed since the last that was done
    pause_seconds: float | None = None  # as its latest move measured it

    @cached_property
    def node(self) -> str:
        return self.gpu.rpartition(":")[0]


@dataclass(frozen=True)
class Action:
    deed: Deed
    gpu: Gpu
    reason: str
    numbers: Mapping[str, float]
    placed: Placed | None = None
    destination: Gpu | None = None
    # The share of its time that the vGPU stands to save. None: it must go, whatever the pause.
    saving: float | None = None
    # These are `decide`'s.
    rule: str = ""
    max_pause_seconds: float | None = None
    held_back: str | None = None


@dataclass
class Situation:
    pool: Pool
    placed: Iterable[Placed]  # it is read many times
    now: float
    activity: Mapping[str, Activity] = field(default_factory=dict)  # by lease
    queue: Queue = field(default_factory=Queue)
    people: People = field(default_factory=People)
    moves_under_way: int = 0  # that rules have started. A session's count as one
    taken: set[str] = field(default_factory=set)  # GPUs that are no destination
    # A GPU takes one arrival a round, since its room is then no longer what the pool says.
    promised: set[str] = field(default_factory=set)

    def activity_of(self, placed: Placed) -> Activity:
        return self.activity.get(placed.lease, _UNKNOWN)

    def gpu_of(self, placed: Placed) -> Gpu:
        return self.pool.by_id[placed.gpu]

    def is_online(self, placed: Placed) -> bool:
        return placed.gpu in self.pool.by_id and self.pool.nodes[self.gpu_of(placed).node]

    def is_free_to_move(self, placed: Placed) -> bool:
        return placed.movable and not (placed.moving or placed.confined) and self.is_online(placed)

    def is_guest(self, placed: Placed) -> bool:
        return placed.node != placed.request.home

    @cached_property
    def on_gpu(self) -> dict[str, list[Placed]]:
        found: dict[str, list[Placed]] = {}
        for each in self.placed:
            found.setdefault(each.gpu, []).append(each)
        return found

    def destinations(
        self, placed: Placed, node: str | None = None, *, promised_too: bool = False
    ) -> Iterator[Gpu]:
        """Where it could go now, on one node or on any."""
        request, source = placed.request, self.gpu_of(placed)
        libraries = request.libraries & source.libraries
        memory = self.activity_of(placed).memory
        if node is None:
            gpus: Iterable[Gpu] = self.pool.fitting(request.filter, placed.claim)
        else:
            own = self.pool.at(node) if node in self.pool.nodes_with_room else ()
            alike = (gpu for gpu in own if gpu.model == source.model)  # first, since it is quick to tell
            gpus = (gpu for gpu in alike if gpu.fits(placed.claim) and not request.filter.objection(gpu.kind))
        for gpu in gpus:
            if (
                gpu.model == source.model
                and gpu.room >= memory
                and gpu.id not in self.taken
                and (promised_too or gpu.id not in self.promised)
                and gpu.node not in request.unreachable
                and libraries <= gpu.libraries
                and gpu.id != source.id
                and not (
                    gpu.claims and any(each.session == placed.session for each in self.on_gpu.get(gpu.id, ()))
                )
            ):
                yield gpu

    def best_destination(self, placed: Placed, gpus: Iterable[Gpu]) -> Gpu | None:
        """A free one before a share, and at home before elsewhere."""
        request = placed.request

        def rank(gpu: Gpu) -> tuple[bool, bool, float, str, int]:
            cost = gpu.busyness + request.cost_of_link(gpu.node)
            return bool(gpu.sharers), gpu.node != request.home, cost, gpu.node, gpu.index

        return min(gpus, key=rank, default=None)
