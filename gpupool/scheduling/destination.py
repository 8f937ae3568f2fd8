"""Chooses the GPU that a vGPU moves to."""

from gpupool.scheduling.pool import (
    Choice,
    Claim,
    Gpu,
    NoSuchPlace,
    Pool,
    Refusal,
    least_busy_first,
    listing,
    obstacles,
    require_sound,
)
from gpupool.wire.api import ANYWHERE

HOME = "local"


def choose_destination(pool: Pool, to: str, source: Gpu, claim: Claim, home: str | None) -> Choice:
    """The best GPU among those that `to` names (local, NODE, NODE:INDEX or ANYWHERE), or a `Refusal`."""
    alike = _other_gpus(pool, source) if to == ANYWHERE else _destinations(pool, to, source, home)
    require_sound(alike, 1)
    fitting = [gpu for gpu in alike if gpu.obstacle(claim) is None]
    if not fitting:
        raise Refusal(
            f"there is no room at the destination now ({obstacles(alike, claim)}). "
            "Try again when a session there has ended, or choose another GPU."
        )
    best = min(fitting, key=lambda gpu: (gpu.node != home, least_busy_first(gpu)))
    return Choice(best, f"{'the least busy' if best.claims else 'a free'} GPU of the same model")


def named_gpus(pool: Pool, to: str, source: Gpu, home: str | None) -> list[Gpu]:
    """Those of the source's model that `to` names. Refuses a place that is offline, or has none."""
    named = _gpus_at(pool, to, home)
    if alike := [gpu for gpu in named if gpu.model == source.model]:
        return alike
    models = listing(sorted({gpu.model for gpu in named}))
    raise Refusal(
        f"a move needs the same GPU model, but {source.id} is {source.model} and "
        f"{home if to == HOME else to} has {models}. Choose a GPU of that model from `gpupool gpus`."
    )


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


def _gpus_at(pool: Pool, to: str, home: str | None) -> list[Gpu]:
    if to == HOME:
        if home is None:
            raise Refusal(
                "the session has no local GPU, because its machine was not a node when it started. "
                "Name a node with --to NODE."
            )
        return pool.gpus_of(home)
    node, has_index, _ = to.partition(":")
    gpus = pool.gpus_of(node)
    if not has_index:
        return gpus
    if named := [gpu for gpu in gpus if gpu.id == to]:
        return named
    raise NoSuchPlace(
        f"there is no GPU {to!r} ({node} has {listing([gpu.id for gpu in gpus])}). Name one of those."
    )
