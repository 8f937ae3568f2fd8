"""Load history."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Router
from ninja.params.functions import Query

from gpupool.control import ask
from gpupool.control.api.bodies import reply
from gpupool.control.api.described import described
from gpupool.control.failures import BadRequest
from gpupool.durations import format_seconds, parse_seconds
from gpupool.errors import PoolError
from gpupool.wire.history import KEPT_SECONDS, MAX_POINTS, USUAL_POINTS, HistoryView

router = Router()

Since = Annotated[str, Query(description="How far back to go, such as 90min, 24h or 30d.")]
Points = Annotated[int, Query(ge=2, le=MAX_POINTS, description="The most points to give.")]


@router.get("/history")
@described(HistoryView)
async def show_pool_history(
    request: HttpRequest, since: Since = "24h", points: Points = USUAL_POINTS
) -> HttpResponse:
    """Gives any user the readings of all the pool's GPUs together, over time."""
    return reply(await ask.history(None, _seconds(since), points))


@router.get("/history/{place}")
@described(HistoryView)
async def show_history(
    request: HttpRequest, place: str, since: Since = "24h", points: Points = USUAL_POINTS
) -> HttpResponse:
    """Gives any user the readings of one GPU, or of a node's GPUs together, over time."""
    return reply(await ask.history(place, _seconds(since), points))


def _seconds(since: str) -> float:
    try:
        seconds = parse_seconds(since)
    except PoolError as error:
        raise BadRequest(str(error)) from None
    if not 0 < seconds <= KEPT_SECONDS:
        raise BadRequest(
            f"there is no history of the last {format_seconds(seconds)}. "
            f"Ask for a period from 1 s to {format_seconds(KEPT_SECONDS)}, which is how long it is kept."
        )
    return seconds
