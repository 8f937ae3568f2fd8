"""Streams, events, host functions and waits."""

from gpupool.cudaspec.rows import BLOCKS, QUEUED, WAITS, Area, Creates, Destroys, Out, Row, own

AREA = Area(
    "Streams and events",
    forwarded=[
        Row("cuCtxSynchronize", BLOCKS, wrapped=True),
        Row("cuStreamCreateWithPriority", QUEUED, {"phStream": Creates()}, wrapped=True),
        Row("cuStreamDestroy_v2", QUEUED, {"hStream": Destroys()}, wrapped=True, served_by_hand=True),
        Row("cuStreamSynchronize", BLOCKS, wrapped=True),
        Row("cuStreamQuery", WAITS, wrapped=True),
        Row("cuStreamWaitEvent", QUEUED, wrapped=True),
        Row("cuStreamGetFlags", WAITS, {"flags": Out()}),
        Row("cuStreamGetPriority", WAITS, {"priority": Out()}),
        Row("cuEventCreate", QUEUED, {"phEvent": Creates()}, wrapped=True),
        Row("cuEventDestroy_v2", QUEUED, {"hEvent": Destroys()}, wrapped=True),
        Row("cuEventRecord", QUEUED, wrapped=True),
        Row("cuEventQuery", WAITS, wrapped=True),
        Row("cuEventSynchronize", BLOCKS, wrapped=True),
        Row("cuEventElapsedTime_v2", WAITS, {"pMilliseconds": Out()}, wrapped=True, served_by_hand=True),
    ],
    own=[own("gpReachStreamEnd", BLOCKS, "CUstream stream")],
    driver="""
        cuCtxSynchronize_v2 cuStreamCreate cuEventRecordWithFlags cuEventElapsedTime
        cuLaunchHostFunc cuStreamAddCallback cuStreamGetCtx cuStreamGetCtx_v2 cuStreamGetDevice cuStreamGetId
    """,
    runtime="""
        cudaStreamCreate cudaStreamCreateWithFlags cudaStreamCreateWithPriority cudaStreamDestroy
        cudaStreamSynchronize cudaStreamQuery cudaStreamWaitEvent cudaStreamGetFlags cudaStreamGetPriority
        cudaEventCreate cudaEventCreateWithFlags cudaEventDestroy cudaEventRecord cudaEventRecordWithFlags
        cudaEventQuery cudaEventSynchronize cudaEventElapsedTime cudaLaunchHostFunc cudaStreamAddCallback
        cudaStreamGetId cudaStreamGetDevice
    """,
    types="""
        CUstream_flags CUevent_flags
    """,
)
