"""Chooses the GPU that a vGPU moves to."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from gpupool.scheduling.filters import Filter
from gpupool.scheduling.gpu import Claim, Gpu, least_busy_first
from gpupool.scheduling.pool import Choice, NoSuchPlace, Pool, Refusal, listing, require_sound
from gpupool.scheduling.request import Request
from gpupool.wire.api import ANYWHERE

HOME = "local"

Objection = Callable[[Gpu], str | None]  # why a vGPU may not go there, though it has room


@dataclass(frozen=True)
class Moving:
    """A vGPU that is to move, and all that decides where it may go."""

    pool: Pool
    source: Gpu
    claim: Claim
    home: str | None
    objection: Objection
    siblings: Collection[str]

    def obstacle(self, gpu: Gpu) -> str | None:
        """At another GPU of its model, on a node that is online."""
        return _obstacle(gpu, self.claim, self.objection)

    def choose(self, to: str) -> Choice:
        return choose_destination(
            self.pool, to, self.source, self.claim, self.home, self.objection, self.siblings
        )


def choose_destination(
    pool: Pool,
    to: str,
    source: Gpu,
    claim: Claim,
    home: str | None,
    objection: Objection = lambda gpu: None,
    siblings: Collection[str] = (),
) -> Choice:
    """The best GPU among those that `to` names (local, NODE, NODE:INDEX or ANYWHERE), or a `Refusal`.

    `siblings`, the GPUs that its session holds, come last.
    """
    alike = _other_gpus(pool, source) if to == ANYWHERE else _destinations(pool, to, source, home)
    require_sound(alike, 1)
    found = [(gpu, _obstacle(gpu, claim, objection)) for gpu in alike]
    if not (fitting := [gpu for gpu, obstacle in found if obstacle is None]):
        obstacles = listing([obstacle for _, obstacle in found if obstacle], at_most=3)
        raise Refusal(
            f"there is no room at the destination now ({obstacles}). "
            "Try again when a session there has ended, or choose another GPU."
        )
    best = min(fitting, key=lambda gpu: (gpu.id in siblings, gpu.node != home, least_busy_first(gpu)))
    return Choice(best, f"{'the least busy' if best.sharers else 'a free'} GPU of the same model")


def objection_of(request: Request, *, is_named: bool) -> Objection:
    """A person who names a place overrules the session's own wishes, but not what its program needs."""
    wanted = Filter(needs=request.filter.needs) if is_named else request.filter
    objection_to_kind = cache(wanted.objection)

    def objection(gpu: Gpu) -> str | None:
        if gpu.node in request.unreachable and not is_named:
            return f"{gpu.node} is out of the session's reach"
        return (why := objection_to_kind(gpu.kind)) and f"{gpu.id} {why}"

    return objection


def named_gpus(pool: Pool, to: str, source: Gpu, home: str | None, even_offline: bool = False) -> list[Gpu]:
    """Those of the source's model that `to` names. Refuses a place that is offline, or has none."""
    named = _gpus_at(pool, to, home, even_offline)
    if alike := [gpu for gpu in named if gpu.model == source.model]:
        return alike
    models = listing(sorted({gpu.model for gpu in named}))
    raise Refusal(
        f"a move needs the same GPU model, but {source.id} is {source.model} and "
        f"{home if to == HOME else to} has {models}. Choose a GPU of that model from `gpupool gpus`."
    )


def _obstacle(gpu: Gpu, claim: Claim, objection: Objection) -> str | None:
    return gpu.obstacle(claim) or objection(gpu)


def _destinations(pool: Pool, to: str, source: Gpu, home: str | None) -> list[Gpu]:
    others = [gpu for gpu in named_gpus(pool, to, source, home) if gpu.id != source.id]
    at_home = to == HOME and source.node == home
    if at_home or not others:
        where = f"at home, on {source.id}" if at_home else f"on {source.id}"
        raise Refusal(f"the vGPU is already {where}. To move it, name another place with --to NODE[:GPU].")
    return others


def _other_gpus(pool: Pool, source: Gpu) -> list[Gpu]:
    if others := [gpu for gpu in pool.online_gpus() if gpu.model == source.model and gpu.id != source.id]:
        return others
    raise Refusal(f"no other {source.model} is online. To free its GPU, use `gpupool park`.")


def _gpus_at(pool: Pool, to: str, home: str | None, even_offline: bool) -> list[Gpu]:
    if to == HOME:
        if home is None:
            raise Refusal(
                "the session has no local GPU, because its machine was not a node when it started. "
                "Name a node with --to NODE."
            )
        return pool.gpus_of(home, even_offline=even_offline)
    node, has_index, _ = to.partition(":")
    gpus = pool.gpus_of(node, even_offline=even_offline)
    if not has_index:
        return gpus
    if named := [gpu for gpu in gpus if gpu.id == to]:
        return named
    raise NoSuchPlace(
        f"there is no GPU {to!r} ({node} has {listing([gpu.id for gpu in gpus])}). Name one of those."
    )
