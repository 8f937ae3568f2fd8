"""Device, pinned, registered and managed memory."""

from gpupool.cudaspec.rows import WAITS, Area, Creates, Destroys, Out, own

AREA = Area(
    "Memory",
    own=[
        own("gpMemoryInfo", WAITS, "size_t *available, size_t *total", available=Out(), total=Out()),
        own("gpMapBlock", WAITS, "GpBlock *block, CUdeviceptr address, size_t size", block=Creates()),
        own("gpUnmapBlock", WAITS, "GpBlock block", block=Destroys()),
        own("gpPin", WAITS, "uint64_t address, size_t size"),
        own("gpUnpin", WAITS, "uint64_t address"),
    ],
    driver="""
        cuMemAlloc_v2 cuMemFree_v2 cuMemGetInfo_v2 cuMemGetAddressRange_v2 cuPointerGetAttribute
        cuMemAllocHost_v2 cuMemHostAlloc cuMemFreeHost cuMemHostGetFlags
    """,
    runtime="""
        cudaMalloc cudaFree cudaMemGetInfo cudaPointerGetAttributes
        cudaMallocHost cudaHostAlloc cudaFreeHost cudaHostGetFlags
    """,
    used_by_executor="""
        cuMemGetInfo_v2 cuMemAddressReserve cuMemCreate cuMemMap cuMemSetAccess cuMemUnmap cuMemRelease
        cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemHostRegister_v2 cuMemHostUnregister
    """,
    types="""
        CUmemorytype CUmemAccess_flags
    """,
)
