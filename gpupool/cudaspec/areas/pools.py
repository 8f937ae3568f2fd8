"""Stream-ordered pools, and virtual memory."""

from gpupool.cudaspec.rows import WAITS, Area, Creates, Destroys, Sets, own

AREA = Area(
    "Pools and virtual memory",
    own=[
        own("gpCreatePhysical", WAITS, "GpBlock *block, CUdeviceptr address, size_t size", block=Creates()),
        own(
            "gpMapView",
            WAITS,
            "GpMapping *view, GpBlock block, CUdeviceptr address",
            view=Creates(parent="block"),
        ),
        own("gpSetAccess", WAITS, "GpMapping view, unsigned access", Sets("view")),
        own("gpUnmapView", WAITS, "GpMapping view", view=Destroys()),
    ],
    driver="""
        cuMemAllocAsync cuMemAllocFromPoolAsync cuMemFreeAsync
        cuDeviceGetDefaultMemPool cuDeviceGetMemPool cuDeviceSetMemPool
        cuMemGetDefaultMemPool cuMemGetMemPool cuMemSetMemPool
        cuMemPoolCreate cuMemPoolDestroy cuMemPoolTrimTo cuMemPoolGetAttribute cuMemPoolSetAttribute
        cuMemPoolGetAccess cuMemPoolSetAccess
        cuMemGetAllocationGranularity cuMemAddressReserve cuMemAddressFree cuMemCreate cuMemRelease
        cuMemMap cuMemUnmap cuMemSetAccess cuMemGetAccess cuMemRetainAllocationHandle
        cuMemGetAllocationPropertiesFromHandle
    """,
    runtime="""
        cudaMallocAsync cudaMallocFromPoolAsync cudaFreeAsync
        cudaDeviceGetDefaultMemPool cudaDeviceGetMemPool cudaDeviceSetMemPool
        cudaMemGetDefaultMemPool cudaMemGetMemPool cudaMemSetMemPool
        cudaMemPoolCreate cudaMemPoolDestroy cudaMemPoolTrimTo cudaMemPoolGetAttribute
        cudaMemPoolSetAttribute cudaMemPoolGetAccess cudaMemPoolSetAccess
    """,
)
