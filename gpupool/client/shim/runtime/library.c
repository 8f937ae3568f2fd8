// Versions, the driver's calls by name, and the profiler's switches.
#include "runtime.h"

#define SERVED_VERSION 13000

cudaError_t cudaDriverGetVersion(int *version) { return report(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int *version) {
  if (!version) return report(cudaErrorInvalidValue);
  *version = SERVED_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *call, void **function, unsigned version,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult *status) {
  bool built_per_thread = gpupool_choose_default_stream(false);
  gpupool_choose_default_stream(built_per_thread);
  if (flags == CU_GET_PROC_ADDRESS_DEFAULT && built_per_thread)
    flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  REQUIRE(cuInit(0));
  return report(
      cuGetProcAddress_v2(call, function, version, flags, (CUdriverProcAddressQueryResult *)status));
}

cudaError_t cudaGetDriverEntryPoint(const char *call, void **function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult *status) {
  return cudaGetDriverEntryPointByVersion(call, function, SERVED_VERSION, flags, status);
}

cudaError_t cudaProfilerStart(void) { IN_CONTEXT(cuProfilerStart()); }

cudaError_t cudaProfilerStop(void) { IN_CONTEXT(cuProfilerStop()); }
