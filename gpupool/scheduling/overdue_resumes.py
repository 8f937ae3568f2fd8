"""Sees to it that no parked vGPU waits for ever."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from heapq import merge
from operator import attrgetter

from gpupool.scheduling.destination import HOME
from gpupool.scheduling.filters import Filter
from gpupool.scheduling.gpu import Gpu, least_busy_first
from gpupool.scheduling.holds import PATIENCE_SECONDS
from gpupool.scheduling.people import People, Use
from gpupool.scheduling.pool import Pool
from gpupool.scheduling.resuming import Parked

_MOST_HOLDS = 16
_ANY = Filter()


@dataclass(frozen=True)
class Resume:
    """One that waits for room."""

    id: str
    session: str
    user: int
    allocation: str | None
    parked: Parked
    since: float
    born_at: float  # its session
    stirred_at: float  # when its session last began a move, a park or a resume

    @property
    def use(self) -> Use:
        return use_of(self.parked)

    def is_overdue(self, now: float) -> bool:
        return now - self.since >= PATIENCE_SECONDS


def use_of(parked: Parked) -> Use:
    """What it would count against a quota, once it is back."""
    return Use(1, parked.claim.memory or parked.source.memory_total)


def resume_holds(
    pool: Pool, waiting: list[Resume], people: People, now: float
) -> tuple[dict[str, str], People]:
    """The GPU that is kept for each, by its id, and what is left of the quotas. The oldest come first."""
    kept: dict[str, str] = {}
    for resume in (each for each in waiting if each.is_overdue(now)):
        if len(kept) == _MOST_HOLDS:
            break
        if in_the_way := people.in_the_way(resume.user, resume.use):
            if not all(quota.could_cover(resume.use) for quota in in_the_way):
                continue
        elif gpu := next(
            (gpu for gpu in _worth_keeping(pool, resume.parked) if gpu.id not in kept.values()), None
        ):
            kept[resume.id] = gpu.id
        else:
            continue
        people = people.keeping(resume.user, resume.use)
    return kept, people


def giving_way(pool: Pool, waiting: list[Resume], people: People, now: float) -> str | None:
    """The session to park whole, where some that hold GPUs could wait for each other's for ever.

    It goes by the sessions' ages, since one that has gained a GPU asks for its next as the latest of all.
    """
    stuck = [each for each in waiting if each.parked.siblings and each.is_overdue(now)]
    stuck.sort(key=attrgetter("born_at", "session"))
    while stuck:
        younger = stuck.pop()
        is_at_rest = now - younger.stirred_at >= PATIENCE_SECONDS
        if is_at_rest and any(_is_held_up(pool, people, older, younger) for older in stuck):
            return younger.session
    return None


def _is_held_up(pool: Pool, people: People, resume: Resume, by: Resume) -> bool:
    if resume.session == by.session or resume.allocation != by.allocation:
        return False
    if resume.allocation is None and (quotas := people.in_the_way(resume.user, resume.use)):
        return any(by.user in quota.users for quota in quotas)
    held = (pool.by_id[gpu] for gpu in by.parked.siblings if gpu in pool.by_id)
    return any(_would_do(pool, gpu, resume.parked) for gpu in held)


def _worth_keeping(pool: Pool, parked: Parked) -> Iterator[Gpu]:
    """The emptiest first. Full ones need no keeping."""
    gpus: Iterable[Gpu]
    if parked.to is None:
        shelves = [shelf for shelf in pool.shelves(_ANY) if shelf.kind.model == parked.source.model]
        gpus = merge(
            *(each for shelf in shelves for each in (shelf.free, shelf.shared)), key=least_busy_first
        )
    else:
        node = parked.home if parked.to == HOME else parked.to.partition(":")[0]
        gpus = sorted((gpu for gpu in pool.at(node) if gpu.room), key=least_busy_first)
    return (gpu for gpu in gpus if _would_do(pool, gpu, parked))


def _would_do(pool: Pool, gpu: Gpu, parked: Parked) -> bool:
    """Once other sessions had left it."""
    needed = replace(parked.claim, memory=parked.claim.memory or parked.memory)
    has_room_for_two = not needed.exclusive and 2 * (needed.memory or 0) <= gpu.memory_total
    return (
        gpu.model == parked.source.model
        and (gpu.node == parked.home if parked.to == HOME else parked.to in (None, gpu.node, gpu.id))
        and pool.nodes[gpu.node]
        and not (gpu.outage or gpu.is_barred_by_outsiders(needed))
        and not (gpu.id in parked.avoid or (parked.objection and parked.objection(gpu)))
        and (has_room_for_two or gpu.id not in parked.siblings)
    )
