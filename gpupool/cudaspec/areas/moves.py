"""What a move asks of the two executors."""

from gpupool.cudaspec.rows import QUEUED, WAITS, Area, Creates, Device, InBytes, Out, OutBytes, Text, own

BYTES = InBytes("size")

AREA = Area(
    "Moves",
    own=[
        # From the shim, to the source.
        own("gpQueryIdle", WAITS, ""),
        own("gpNoteUnused", WAITS, "bool is_exact, const void *ranges, size_t size", ranges=BYTES),
        own(
            "gpFindPointer",
            WAITS,
            "const void *ranges, size_t size, uint64_t *pointer",
            ranges=BYTES,
            pointer=Out(),
        ),
        own("gpScrub", WAITS, ""),
        # From the source, to the destination.
        own("gpCatchUp", WAITS, ""),
        own(
            "gpCarryVariable",
            QUEUED,
            "GpVariable *variable, CUmodule module, size_t size, const char *name",
            variable=Creates(parent="module"),
            name=Text(),
        ),
        own("gpExpectCodePointer", QUEUED, "CUdeviceptr place, uint64_t expected", place=Device("8")),
        own("gpExpectAnchors", QUEUED, "const void *anchors, size_t size", anchors=BYTES),
        own(
            "gpHashPages",
            WAITS,
            "Digest key, const void *runs, size_t size, void *hashes, size_t hashes_size",
            runs=BYTES,
            hashes=OutBytes("hashes_size", most="MAX_HASH_BYTES"),
        ),
        own("gpCheckPages", QUEUED, "Digest key, Digest expected, const void *runs, size_t size", runs=BYTES),
        own("gpTakeVerdict", WAITS, "bool *agree", agree=Out()),
        own("gpCheckArrays", QUEUED, "Digest key, Digest expected"),
        own("gpStartClock", QUEUED, ""),
        own("gpCarryEvent", QUEUED, "CUevent event, double milliseconds"),
        own("gpEndArrival", WAITS, ""),
        # The same, if the program had fallen silent.
        own("gpFillMirror", QUEUED, "uint64_t address, const void *bytes, size_t size", bytes=BYTES),
        own("gpRestoreHarvest", QUEUED, "const void *pages, size_t size", pages=BYTES),
        own("gpUnsettleMirror", QUEUED, "uint64_t address"),
        own(
            "gpRestoreOutcome",
            QUEUED,
            "JitOptions jit, OutcomePart part, const void *bytes, size_t size",
            bytes=BYTES,
        ),
        own("gpHoldBytes", QUEUED, "unsigned pipe, const void *bytes, size_t size", bytes=BYTES),
        own("gpResumeConversation", QUEUED, "RingPositions positions"),
    ],
)
