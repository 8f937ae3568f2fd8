"""Launches, kernels' attributes, and occupancy."""

from gpupool.cudaspec.rows import CHOSEN, WAITS, Area, InBytes, Out, Row, Sets, own

AREA = Area(
    "Launches",
    forwarded=[
        Row("cuFuncSetAttribute", WAITS, sets=Sets("hfunc", key="attrib"), wrapped=True),
        Row("cuFuncSetCacheConfig", WAITS, sets=Sets("hfunc"), wrapped=True),
        Row(
            "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", WAITS, {"numBlocks": Out()}, wrapped=True
        ),
        Row("cuOccupancyAvailableDynamicSMemPerBlock", WAITS, {"dynamicSmemSize": Out()}, wrapped=True),
    ],
    own=[
        own(
            "gpLaunch",
            CHOSEN,
            "CUfunction function, LaunchShape shape, CUstream stream, const void *parameters, size_t size",
            parameters=InBytes("size"),
        ),
        own(
            "gpLaunchWithOptions",
            CHOSEN,
            "CUfunction function, LaunchShape shape, LaunchOptions extras, CUstream stream, "
            "const void *parameters, size_t size",
            parameters=InBytes("size"),
        ),
        own("gpDescribeKernel", WAITS, "CUfunction function, KernelAttributes *attributes", attributes=Out()),
        own(
            "gpCountClusters",
            WAITS,
            "CUfunction function, LaunchShape shape, LaunchOptions extras, int *count",
            count=Out(),
        ),
        own(
            "gpFindLargestCluster",
            WAITS,
            "CUfunction function, LaunchShape shape, LaunchOptions extras, int *blocks",
            blocks=Out(),
        ),
    ],
    driver="""
        cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel
        cuFuncGetAttribute cuFuncGetParamInfo cuFuncSetSharedMemConfig
        cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxPotentialBlockSize
        cuOccupancyMaxPotentialBlockSizeWithFlags cuOccupancyMaxActiveClusters
        cuOccupancyMaxPotentialClusterSize
        cuFuncSetBlockShape cuFuncSetSharedSize cuParamSetSize cuParamSetv cuParamSeti cuParamSetf
        cuLaunch cuLaunchGrid cuLaunchGridAsync
    """,
    runtime="""
        cudaLaunchKernel cudaLaunchKernelExC cudaLaunchCooperativeKernel
        cudaFuncGetAttributes cudaFuncGetParamInfo cudaFuncSetAttribute cudaFuncSetCacheConfig
        cudaFuncSetSharedMemConfig
        cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        cudaOccupancyAvailableDynamicSMemPerBlock cudaOccupancyMaxActiveClusters
        cudaOccupancyMaxPotentialClusterSize
    """,
    compiler="""
        __cudaPushCallConfiguration __cudaPopCallConfiguration __cudaGetKernel __cudaLaunchKernel
    """,
    used_by_executor="""
        cuLaunchKernel cuLaunchKernelEx cuFuncGetAttribute cuFuncGetParamInfo
        cuOccupancyMaxActiveClusters cuOccupancyMaxPotentialClusterSize
    """,
    types="CUoccupancy_flags",
)
