"""What a move asks of the two executors."""

from gpupool.cudaspec.rows import QUEUED, WAITS, Area, Out, own

AREA = Area(
    "Moves",
    own=[
        own("gpQueryIdle", WAITS, ""),
        own("gpStartClock", WAITS, ""),
        own("gpCarryEvent", QUEUED, "CUevent event, double milliseconds"),
        own("gpDigestMemory", WAITS, "Digest key, Digest *digest", digest=Out()),
    ],
)
