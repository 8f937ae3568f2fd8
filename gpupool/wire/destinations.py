"""GET /api/destinations: where a vGPU could go now, and what that would cost."""

from msgspec import Struct


class Destinations(Struct):
    """A forecast, which holds no room. Without a `refusal`, each GPU of the pool is in one of the maps."""

    refusal: str | None = None  # why it can go nowhere, as while it is moving
    pauses_ms: dict[str, float] = {}  # by each GPU that would take it, the pause to expect
    obstacles: dict[str, str] = {}  # by each GPU that would not, why
    measured: bool = False  # the pause is that of its last move, and not worked out from its memory
    home: str | None = None  # the GPU that a move to `local` would choose
    home_obstacle: str | None = None  # why there is none
