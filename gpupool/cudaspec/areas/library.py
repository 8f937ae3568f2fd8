"""Starting up, versions, errors, and finding calls by name."""

from gpupool.cudaspec.rows import Area

AREA = Area(
    "Versions and errors",
    driver="""
        cuInit cuDriverGetVersion cuGetErrorName cuGetErrorString cuGetProcAddress cuGetProcAddress_v2
        cuGetExportTable cuProfilerStart cuProfilerStop
    """,
    runtime="""
        cudaGetLastError cudaPeekAtLastError cudaGetErrorName cudaGetErrorString
        cudaDriverGetVersion cudaRuntimeGetVersion cudaGetDriverEntryPoint cudaGetDriverEntryPointByVersion
        cudaProfilerStart cudaProfilerStop
    """,
    used_by_executor="""
        cuInit cuDriverGetVersion cuGetErrorName
    """,
    types="CUdriverProcAddress_flags",
)
