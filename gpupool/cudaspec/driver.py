"""The driver API (libcuda)."""

from gpupool.cudaspec.rows import Creates, Destroys, Device, Mode, Out, Row, Sets

QUEUED, WAITS, BLOCKS = Mode.QUEUED, Mode.WAITS, Mode.BLOCKS

FORWARDED = [
    Row("cuCtxSynchronize", BLOCKS),
    Row("cuCtxGetLimit", WAITS, {"pvalue": Out()}),
    Row("cuCtxSetLimit", WAITS, sets=Sets(key="limit"), wrapped=True),
    Row("cuCtxGetCacheConfig", WAITS, {"pconfig": Out()}),
    Row("cuCtxSetCacheConfig", WAITS, sets=Sets(), wrapped=True),
    Row(
        "cuCtxGetStreamPriorityRange",
        WAITS,
        {"leastPriority": Out(optional=True), "greatestPriority": Out(optional=True)},
    ),
    Row("cuModuleUnload", WAITS, {"hmod": Destroys()}, wrapped=True),
    Row("cuFuncGetAttribute", WAITS, {"pi": Out()}),
    Row("cuFuncSetAttribute", WAITS, sets=Sets("hfunc", key="attrib"), wrapped=True),
    Row("cuFuncSetCacheConfig", WAITS, sets=Sets("hfunc")),
    Row("cuFuncGetParamInfo", WAITS, {"paramOffset": Out(), "paramSize": Out(optional=True)}),
    Row("cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", WAITS, {"numBlocks": Out()}),
    Row("cuMemsetD8Async", QUEUED, {"dstDevice": Device("N")}, wrapped=True),
    Row("cuMemsetD16Async", QUEUED, {"dstDevice": Device("N", width=2)}, wrapped=True),
    Row("cuMemsetD32Async", QUEUED, {"dstDevice": Device("N", width=4)}, wrapped=True),
    Row(
        "cuMemcpyDtoDAsync_v2",
        QUEUED,
        {"dstDevice": Device("ByteCount"), "srcDevice": Device("ByteCount")},
        wrapped=True,
    ),
    Row("cuStreamCreateWithPriority", QUEUED, {"phStream": Creates()}, wrapped=True),
    Row("cuStreamDestroy_v2", QUEUED, {"hStream": Destroys()}),
    Row("cuStreamSynchronize", BLOCKS),
    Row("cuStreamQuery", WAITS),
    Row("cuStreamWaitEvent", QUEUED, wrapped=True),
    Row("cuStreamGetFlags", WAITS, {"flags": Out()}),
    Row("cuStreamGetPriority", WAITS, {"priority": Out()}),
    Row("cuEventCreate", QUEUED, {"phEvent": Creates()}, wrapped=True),
    Row("cuEventDestroy_v2", QUEUED, {"hEvent": Destroys()}),
    Row("cuEventRecord", QUEUED),
    Row("cuEventQuery", WAITS),
    Row("cuEventSynchronize", BLOCKS),
    Row("cuEventElapsedTime_v2", WAITS, {"pMilliseconds": Out()}, served_by_hand=True),
]

# Written by hand in the shim, from what it knows and from forwarded calls.
IN_SHIM = """
    cuInit cuDriverGetVersion cuGetErrorName cuGetErrorString cuGetProcAddress cuGetProcAddress_v2
    cuGetExportTable
    cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceGetUuid_v2 cuDeviceTotalMem_v2
    cuDeviceGetAttribute cuDeviceComputeCapability cuDeviceGetPCIBusId cuDeviceCanAccessPeer
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset_v2
    cuDevicePrimaryCtxGetState cuDevicePrimaryCtxSetFlags_v2
    cuCtxCreate_v2 cuCtxCreate_v4 cuCtxDestroy_v2 cuCtxGetCurrent cuCtxSetCurrent
    cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuCtxGetDevice cuCtxGetDevice_v2 cuCtxGetFlags
    cuCtxGetApiVersion cuCtxSynchronize_v2
    cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary
    cuModuleGetFunction cuModuleGetGlobal_v2
    cuLaunchKernel cuOccupancyMaxActiveBlocksPerMultiprocessor
    cuMemAlloc_v2 cuMemFree_v2 cuMemGetInfo_v2 cuMemGetAddressRange_v2 cuPointerGetAttribute
    cuMemAllocHost_v2 cuMemHostAlloc cuMemFreeHost cuMemHostGetFlags
    cuMemcpy cuMemcpyAsync cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2 cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2
    cuMemcpyDtoD_v2 cuMemcpyPeer cuMemcpyPeerAsync
    cuMemsetD8_v2 cuMemsetD16_v2 cuMemsetD32_v2
    cuStreamCreate cuEventRecordWithFlags cuEventElapsedTime
""".split()  # noqa: SIM905

# What the executor's own code asks of the real driver, besides the forwarded calls.
USED_BY_EXECUTOR = """
    cuInit cuDriverGetVersion cuGetErrorName cuDeviceGet cuDeviceGetName cuDeviceGetUuid_v2
    cuDeviceTotalMem_v2 cuDeviceGetAttribute cuDeviceGetPCIBusId cuDevicePrimaryCtxRetain cuCtxSetCurrent
    cuMemGetInfo_v2 cuMemAddressReserve cuMemCreate cuMemMap cuMemSetAccess cuMemUnmap cuMemRelease
    cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemHostRegister_v2 cuMemHostUnregister
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2
    cuModuleLoadData cuModuleGetFunction cuModuleGetGlobal_v2 cuLaunchKernel
""".split()  # noqa: SIM905

# Constants that are passed as plain numbers, so that no signature leads to them.
EXTRA_TYPES = ["CUstream_flags", "CUevent_flags", "CUctx_flags", "CUmemorytype", "CUmemAccess_flags"]
