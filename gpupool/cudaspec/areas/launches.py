"""Launches, kernels' attributes, and occupancy."""

from gpupool.cudaspec.rows import CHOSEN, WAITS, Area, InBytes, Out, Row, Sets, own

AREA = Area(
    "Launches",
    forwarded=[
        Row("cuFuncGetAttribute", WAITS, {"pi": Out()}),
        Row("cuFuncSetAttribute", WAITS, sets=Sets("hfunc", key="attrib"), wrapped=True),
        Row("cuFuncSetCacheConfig", WAITS, sets=Sets("hfunc")),
        Row("cuFuncGetParamInfo", WAITS, {"paramOffset": Out(), "paramSize": Out(optional=True)}),
        Row("cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", WAITS, {"numBlocks": Out()}),
    ],
    own=[
        own(
            "gpLaunch",
            CHOSEN,
            "CUfunction function, LaunchShape shape, CUstream stream, const void *parameters, size_t size",
            parameters=InBytes("size"),
        ),
    ],
    driver="""
        cuLaunchKernel cuOccupancyMaxActiveBlocksPerMultiprocessor
    """,
    runtime="""
        cudaLaunchKernel cudaFuncGetAttributes cudaFuncSetAttribute cudaFuncSetCacheConfig
        cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    """,
    compiler="""
        __cudaPushCallConfiguration __cudaPopCallConfiguration __cudaGetKernel __cudaLaunchKernel
    """,
    used_by_executor="""
        cuLaunchKernel
    """,
)
