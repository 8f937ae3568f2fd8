"""gpupool's own calls to the executor, from the shim or from the executor that a vGPU is leaving."""

from gpupool.cudaspec.rows import Creates, Destroys, Device, InBytes, Mode, Out, OutBytes, Sets, Text, own

QUEUED, WAITS, BLOCKS, CHOSEN = Mode.QUEUED, Mode.WAITS, Mode.BLOCKS, Mode.CHOSEN

DEVICE = [
    own("gpDescribeDevice", WAITS, "DeviceFacts *facts", facts=Out()),
    own("gpMemoryInfo", WAITS, "size_t *available, size_t *total", available=Out(), total=Out()),
    own("gpQueryIdle", WAITS, ""),
]

MEMORY = [
    own("gpMapBlock", WAITS, "GpBlock *block, CUdeviceptr address, size_t size", block=Creates()),
    own("gpUnmapBlock", WAITS, "GpBlock block", block=Destroys()),
    own("gpPin", WAITS, "uint64_t address, size_t size"),
    own("gpUnpin", WAITS, "uint64_t address"),
]

COPIES = [
    own(
        "gpUploadInline",
        QUEUED,
        "CUdeviceptr to, const void *bytes, size_t size, CUstream stream",
        to=Device("size"),
        bytes=InBytes("size"),
    ),
    own("gpUpload", QUEUED, "CUdeviceptr to, size_t size, CUstream stream", to=Device("size")),
    own(
        "gpUploadPinned",
        QUEUED,
        "CUdeviceptr to, uint64_t host, size_t size, CUstream stream",
        to=Device("size"),
    ),
    own(
        "gpDownloadInline",
        BLOCKS,
        "void *bytes, CUdeviceptr source, size_t size, CUstream stream",
        bytes=OutBytes("size"),
        source=Device("size"),
    ),
    own(
        "gpDownload",
        WAITS,
        "uint64_t download, CUdeviceptr source, size_t size, CUstream stream",
        source=Device("size"),
    ),
    own(
        "gpDownloadLater",
        QUEUED,
        "uint64_t download, CUdeviceptr source, size_t size, CUstream stream",
        source=Device("size"),
    ),
    own(
        "gpDownloadPinned",
        QUEUED,
        "uint64_t host, CUdeviceptr source, size_t size, CUstream stream",
        source=Device("size"),
    ),
]

MODULES = [
    own(
        "gpLoadModule",
        WAITS,
        "CUmodule *module, const void *image, size_t size",
        module=Creates(),
        image=InBytes("size"),
    ),
    own(
        "gpFindKernel",
        WAITS,
        "CUfunction *function, CUmodule module, const char *name, KernelFacts *facts",
        function=Creates(parent="module"),
        name=Text(),
        facts=Out(),
    ),
    own(
        "gpFindVariable",
        WAITS,
        "GpVariable *variable, CUmodule module, const char *name, size_t *size",
        variable=Creates(parent="module"),
        name=Text(),
        size=Out(),
    ),
    own("gpForgetVariable", QUEUED, "GpVariable variable", variable=Destroys()),
    own("gpLocateVariable", WAITS, "GpVariable variable, CUdeviceptr *address", address=Out()),
    # Replayed by a move, which it stops if the variable lies elsewhere at the destination.
    own("gpHoldVariable", WAITS, "GpVariable variable, CUdeviceptr address", Sets("variable")),
    own(
        "gpLaunch",
        CHOSEN,
        "CUfunction function, LaunchShape shape, CUstream stream, const void *parameters, size_t size",
        parameters=InBytes("size"),
    ),
]

MOVES = [
    own("gpStartClock", WAITS, ""),
    own("gpCarryEvent", QUEUED, "CUevent event, double milliseconds"),
    own("gpDigestMemory", WAITS, "Digest key, Digest *digest", digest=Out()),
]

ROWS = [*DEVICE, *MEMORY, *COPIES, *MODULES, *MOVES]
