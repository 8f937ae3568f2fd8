"""The runtime API (libcudart). The shim writes all of it on top of the driver API."""

IN_SHIM = """
    cudaGetLastError cudaPeekAtLastError cudaGetErrorName cudaGetErrorString
    cudaDriverGetVersion cudaRuntimeGetVersion
    cudaGetDeviceCount cudaGetDevice cudaSetDevice cudaGetDeviceProperties cudaDeviceGetAttribute
    cudaDeviceGetPCIBusId cudaDeviceCanAccessPeer cudaSetDeviceFlags cudaGetDeviceFlags
    cudaDeviceSynchronize cudaDeviceReset cudaDeviceGetLimit cudaDeviceSetLimit
    cudaDeviceGetCacheConfig cudaDeviceSetCacheConfig cudaDeviceGetStreamPriorityRange
    cudaMalloc cudaFree cudaMemGetInfo cudaPointerGetAttributes
    cudaMallocHost cudaHostAlloc cudaFreeHost cudaHostGetFlags
    cudaMemcpy cudaMemcpyAsync cudaMemcpyPeer cudaMemcpyPeerAsync cudaMemset cudaMemsetAsync
    cudaMemcpyToSymbol cudaMemcpyToSymbolAsync cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync
    cudaGetSymbolAddress cudaGetSymbolSize
    cudaLaunchKernel cudaFuncGetAttributes cudaFuncSetAttribute cudaFuncSetCacheConfig
    cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
    cudaStreamCreate cudaStreamCreateWithFlags cudaStreamCreateWithPriority cudaStreamDestroy
    cudaStreamSynchronize cudaStreamQuery cudaStreamWaitEvent cudaStreamGetFlags cudaStreamGetPriority
    cudaEventCreate cudaEventCreateWithFlags cudaEventDestroy cudaEventRecord cudaEventRecordWithFlags
    cudaEventQuery cudaEventSynchronize cudaEventElapsedTime
""".split()  # noqa: SIM905

# What nvcc's generated code calls. The public headers do not declare these.
COMPILER_CALLS = """
    __cudaRegisterFatBinary __cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary
    __cudaRegisterFunction __cudaRegisterVar __cudaRegisterManagedVar __cudaInitModule
    __cudaPushCallConfiguration __cudaPopCallConfiguration __cudaGetKernel __cudaLaunchKernel
""".split()  # noqa: SIM905
