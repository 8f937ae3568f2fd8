"""How long a program can expect to wait for its vGPU to move, before the move has measured that."""

from collections.abc import Iterable

from gpupool.scheduling.request import Request
from gpupool.scheduling.rules.situation import Placed

# For a vGPU that has never moved: the share of its memory that is sent in the pause, and at what rate.
_SENT_IN_THE_PAUSE, _USUAL_RATE, _LEAST_PAUSE_SECONDS = 0.1, 1.25e9, 0.05


def expected_pause(placed: Placed, memory: int, nodes: Iterable[str]) -> float:
    """In seconds, for a vGPU that holds so much memory. `nodes` are the ends of the move."""
    if placed.pause_seconds is not None:
        return placed.pause_seconds
    return seconds_to_send(_SENT_IN_THE_PAUSE * memory, placed.request, nodes)


def seconds_to_send(size: float, request: Request, nodes: Iterable[str]) -> float:
    rate = min((link.rate for node in nodes if (link := request.links.get(node))), default=_USUAL_RATE)
    return _LEAST_PAUSE_SECONDS + size / max(rate, 1)
