"""Says of every GPU whether a vGPU could go there now, and at what cost. It chooses none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from gpupool.scheduling.destination import HOME, Moving, Objection
from gpupool.scheduling.gpu import Gpu
from gpupool.scheduling.pauses import expected_pause, seconds_to_send
from gpupool.scheduling.pool import Choice, Pool, Refusal, listing
from gpupool.scheduling.request import Request
from gpupool.scheduling.resuming import Parked, choose_resumption, obstacle_to_resuming
from gpupool.scheduling.rules.situation import Placed
from gpupool.sizes import format_size
from gpupool.wire.destinations import Destinations
from gpupool.wire.nodes import Library


@dataclass(frozen=True)
class _Journey:
    """A move or a resume."""

    pool: Pool  # within which it must stay
    source: Gpu
    request: Request
    memory: int  # that has to fit
    obstacle: Objection  # at a GPU of its model that is online
    pause: Callable[[str], float]  # in seconds, by the node that it goes to
    choose_home: Callable[[], Gpu | None]


def forecast_move(whole: Pool, moving: Moving, placed: Placed, memory: int) -> Destinations:
    source = moving.source

    def obstacle(gpu: Gpu) -> str | None:
        return "it is already here" if gpu.id == source.id else moving.obstacle(gpu)

    def pause(node: str) -> float:
        return expected_pause(placed, memory, (source.node, node))

    journey = _Journey(
        moving.pool, source, placed.request, memory, obstacle, pause, lambda: moving.choose(HOME).gpu
    )
    found = _forecast(whole, journey)
    found.measured = placed.pause_seconds is not None
    if source.node == moving.home:
        found.home_obstacle = "it is already at home"
    return found


def forecast_resume(whole: Pool, pool: Pool, parked: Parked, request: Request) -> Destinations:
    """A resume that would have to queue counts as having an obstacle. Its pause is for all of its state."""

    def obstacle(gpu: Gpu) -> str | None:
        return obstacle_to_resuming(pool, gpu, parked)

    def pause(node: str) -> float:
        return seconds_to_send(parked.memory, request, (parked.source.node, node))

    def choose_home() -> Gpu | None:
        outcome = choose_resumption(pool, replace(parked, to=HOME))
        return outcome.gpu if isinstance(outcome, Choice) else None

    journey = _Journey(pool, parked.source, request, parked.memory, obstacle, pause, choose_home)
    return _forecast(whole, journey)


def _forecast(whole: Pool, journey: _Journey) -> Destinations:
    found, source = Destinations(), whole.by_id.get(journey.source.id, journey.source)
    # What its present node lacks, the program has not used.
    libraries = journey.request.libraries & source.libraries
    pause_ms = cache(lambda node: round(1000 * journey.pause(node), 1))
    for gpu_id in whole.by_id:
        if (gpu := journey.pool.by_id.get(gpu_id)) is None:
            found.obstacles[gpu_id] = f"{gpu_id} is outside the session's allocation"
        elif obstacle := _why_refused(journey, gpu) or _why_it_would_fail(journey, gpu, libraries):
            found.obstacles[gpu_id] = obstacle
        else:
            found.pauses_ms[gpu_id] = pause_ms(gpu.node)
    found.home, found.home_obstacle = _way_home(whole, journey, found)
    return found


def _why_refused(journey: _Journey, gpu: Gpu) -> str | None:
    if not journey.pool.nodes[gpu.node]:
        return f"{gpu.node} is offline"
    if gpu.model != journey.source.model:
        return f"{gpu.id} is {gpu.model}, and a move needs the same model, {journey.source.model}"
    return journey.obstacle(gpu)


def _why_it_would_fail(journey: _Journey, gpu: Gpu, libraries: frozenset[Library]) -> str | None:
    """A person may still try: the program may not use a library that it has, and links and memory change."""
    if gpu.room < journey.memory:
        return f"{gpu.id} has {format_size(gpu.room)} free of the {format_size(journey.memory)} needed"
    if gpu.node in journey.request.unreachable:
        return f"{gpu.node} is out of the session's reach"
    if not libraries <= gpu.libraries:
        name, version = min((each.name, each.version) for each in libraries - gpu.libraries)
        return f"{gpu.node} lacks {name} {version}"
    return None


def _way_home(whole: Pool, journey: _Journey, found: Destinations) -> tuple[str | None, str | None]:
    if not (own := whole.at(journey.request.home)):
        return None, "its machine has no GPU in the pool"
    try:
        chosen = journey.choose_home()
    except Refusal:
        chosen = None
    if chosen and chosen.id in found.pauses_ms:
        return chosen.id, None
    nearest = [chosen] if chosen else [gpu for gpu in own if gpu.model == journey.source.model] or own[:1]
    obstacles = dict.fromkeys(found.obstacles[gpu.id] for gpu in nearest if gpu.id in found.obstacles)
    return None, listing(list(obstacles), at_most=3)
