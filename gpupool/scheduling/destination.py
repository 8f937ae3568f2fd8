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

HOME = "local"


def choose_destination(pool: Pool, to: str, source: Gpu, claim: Claim, home: str | None) -> Choice:
    """The best GPU among those that `to` names (local, NODE or NODE:INDEX), or a `Refusal`."""
    named = _named_gpus(pool, to, home)
    if any(gpu.id == source.id for gpu in named):
        where = f"at home, on {source.id}" if to == HOME else f"on {source.id}"
        raise Refusal(f"the vGPU is already {where}. To move it, name another place with --to NODE[:GPU].")
    alike = [gpu for gpu in named if gpu.model == source.model]
    if not alike:
        models = listing(sorted({gpu.model for gpu in named}))
        raise Refusal(
            f"a move needs the same GPU model, but {source.id} is {source.model} and "
            f"{home if to == HOME else to} has {models}. Choose a GPU of that model from `gpupool gpus`."
        )
    require_sound(alike, 1)
    fitting = [gpu for gpu in alike if gpu.obstacle(claim) is None]
    if not fitting:
        raise Refusal(
            f"there is no room at the destination now ({obstacles(alike, claim)}). "
            "Try again when a session there has ended, or choose another GPU."
        )
    best = min(fitting, key=least_busy_first)
    return Choice(best, f"{'the least busy' if best.claims else 'a free'} GPU of the same model")


def _named_gpus(pool: Pool, to: str, home: str | None) -> list[Gpu]:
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
