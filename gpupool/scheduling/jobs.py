"""The sessions that wait for GPUs."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

from gpupool.scheduling.gpu import demand
from gpupool.scheduling.people import People, Use
from gpupool.scheduling.request import Request


class Alike(NamedTuple):
    """Those ranks of a job that ask for the same."""

    request: Request  # with no places: each of those is a request of its own
    ranks: int

    @property
    def vgpus(self) -> int:
        return self.ranks * self.request.gpus

    def seats_in(self, room: int) -> int:
        """How many of them a GPU with so much room takes, if it takes one."""
        claim = self.request.claim
        return 1 if claim.exclusive else min(self.ranks, room // claim.memory) if claim.memory else self.ranks


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    user: int
    request: Request
    queued_at: float
    priority: int = 0
    memory: int = 0  # the least that it would count against a quota
    overtaken_at: float | None = None
    ranks: tuple["Job", ...] = ()  # that start together. The id and the request are then the first's
    alike: tuple[Alike, ...] = ()
    # Of the request, at hand for the walk along the queue.
    gpus: int = field(init=False)
    shape: str = field(init=False)
    only_node: str | None = field(init=False)
    demand: float = field(init=False)

    def __post_init__(self) -> None:
        for name in ("gpus", "shape", "only_node"):
            object.__setattr__(self, name, getattr(self.request, name))
        object.__setattr__(self, "demand", demand(self.request.claim))
        if self.ranks:
            nodes = {rank.only_node for rank in self.ranks}
            object.__setattr__(self, "gpus", sum(rank.gpus for rank in self.ranks))
            object.__setattr__(self, "shape", self.id)
            object.__setattr__(self, "only_node", nodes.pop() if len(nodes) == 1 else None)
            object.__setattr__(self, "demand", max(rank.demand for rank in self.ranks))

    @property
    def use(self) -> Use:
        return Use(self.gpus, self.memory)

    def largest_card(self, sizes: list[int], people: People) -> int | None:
        """Of the pool's `sizes`, if quotas rule out some. A lease with no limit counts as its whole card."""
        whole, reserved = 0 if self.request.claim.memory else self.gpus, 0
        if self.ranks:
            whole = sum(each.vgpus for each in self.alike if not each.request.claim.memory)
            reserved = sum(each.vgpus * (each.request.claim.memory or 0) for each in self.alike)
        if not whole or (memory := people.headroom(self.user).memory) == inf:
            return None
        allowed = bisect_right(sizes, (memory - reserved) / whole)
        return None if allowed == len(sizes) else sizes[allowed - 1] if allowed else 0


def gang_of(by_number: Mapping[int, Job]) -> Job:
    """It has waited since its last rank came."""
    ranks = tuple(by_number[number] for number in range(len(by_number)))
    requests = [part for rank in ranks for part in rank.request.parts.values() or [rank.request]]
    counts = Counter(request.shape for request in requests)
    examples = {request.shape: request for request in requests}
    return replace(
        ranks[0],
        queued_at=max(rank.queued_at for rank in ranks),
        priority=max(rank.priority for rank in ranks),
        memory=sum(rank.memory for rank in ranks),
        ranks=ranks,
        alike=tuple(Alike(examples[shape], count) for shape, count in counts.items()),
    )


class Queue:
    """Decisions only read it."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.lines: dict[int, dict[int, list[Job]]] = {}  # by priority and user, oldest first
        self.overtaken: dict[str, Job] = {}

    def put(self, job: Job) -> None:
        self.remove(job.id)
        self.jobs[job.id] = job
        insort(self.lines.setdefault(job.priority, {}).setdefault(job.user, []), job, key=oldest_first)
        if job.overtaken_at is not None:
            self.overtaken[job.id] = job

    def remove(self, job_id: str) -> None:
        if (job := self.jobs.pop(job_id, None)) is None:
            return
        self.overtaken.pop(job_id, None)
        users = self.lines[job.priority]
        del users[job.user][bisect_left(users[job.user], oldest_first(job), key=oldest_first)]
        if not users[job.user]:
            del users[job.user]
        if not users:
            del self.lines[job.priority]


def oldest_first(job: Job) -> tuple[float, str]:
    return job.queued_at, job.id
