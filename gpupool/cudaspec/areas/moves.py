"""What a move asks of the two executors."""

from gpupool.cudaspec.rows import QUEUED, WAITS, Area, InBytes, Out, own

AREA = Area(
    "Moves",
    own=[
        own("gpQueryIdle", WAITS, ""),
        own("gpStartClock", WAITS, ""),
        own("gpCarryEvent", QUEUED, "CUevent event, double milliseconds"),
        own("gpDigestMemory", WAITS, "Digest key, Digest *digest", digest=Out()),
        own(
            "gpFindPointer",
            WAITS,
            "const void *ranges, size_t size, uint64_t *pointer",
            ranges=InBytes("size"),
            pointer=Out(),
        ),
    ],
)
