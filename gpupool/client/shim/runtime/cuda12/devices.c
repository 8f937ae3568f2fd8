// CUDA 12's calls about devices.
#include <string.h>

#include "cudart_12_abi.h"
#include "runtime/properties.h"

#define FIELD(name, attribute) PROPERTY_FIELD(cudaDeviceProp_12, name, attribute)

static const PropertyField fields[] = {
#include "runtime/property_fields.h"
    FIELD(clockRate, CLOCK_RATE),
    FIELD(deviceOverlap, GPU_OVERLAP),
    FIELD(kernelExecTimeoutEnabled, KERNEL_EXEC_TIMEOUT),
    FIELD(computeMode, COMPUTE_MODE),
    FIELD(maxTexture1DLinear, MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
    FIELD(memoryClockRate, MEMORY_CLOCK_RATE),
    FIELD(singleToDoublePrecisionPerfRatio, SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
    FIELD(cooperativeMultiDeviceLaunch, COOPERATIVE_MULTI_DEVICE_LAUNCH),
    {0},
};

_Static_assert(offsetof(cudaDeviceProp_12, totalGlobalMem) == offsetof(cudaDeviceProp, totalGlobalMem),
               "the two must start alike");

cudaError_t cuda12_cudaGetDeviceProperties_v2(cudaDeviceProp_12 *properties, int device) {
  return fill_properties(properties, sizeof *properties, fields, device);
}

// It fills CUDA 11's struct, which ended sooner.
cudaError_t cuda12_cudaGetDeviceProperties(void *properties, int device) {
  return fill_properties(properties, offsetof(cudaDeviceProp_12, hostRegisterSupported), fields, device);
}

cudaError_t cuda12_cudaRuntimeGetVersion(int *version) {
  if (!version) return report(cudaErrorInvalidValue);
  *version = CUDA_12_VERSION;
  return cudaSuccess;
}

cudaError_t cuda12_cudaGetDriverEntryPoint(const char *call, void **function, unsigned long long flags,
                                           cudaDriverEntryPointQueryResult *status) {
  return cudaGetDriverEntryPointByVersion(call, function, CUDA_12_VERSION, flags, status);
}

cudaError_t cuda12_cudaChooseDevice(int *device, const cudaDeviceProp_12 *given) {
  if (!given) return report(cudaErrorInvalidValue);
  cudaDeviceProp wanted = {
      .major = given->major, .minor = given->minor, .totalGlobalMem = given->totalGlobalMem};
  memcpy(wanted.name, given->name, sizeof wanted.name);
  return cudaChooseDevice(device, &wanted);
}

// These converted only for devices that lacked doubles.
cudaError_t cuda12_cudaSetDoubleForDevice(double *value) {
  (void)value;
  return report(bind_context());
}

cudaError_t cuda12_cudaSetDoubleForHost(double *value) { return cuda12_cudaSetDoubleForDevice(value); }

cudaError_t cuda12_cudaThreadExit(void) { return cudaDeviceReset(); }

cudaError_t cuda12_cudaThreadSynchronize(void) { return cudaDeviceSynchronize(); }

cudaError_t cuda12_cudaThreadGetLimit(size_t *value, cudaLimit limit) {
  return cudaDeviceGetLimit(value, limit);
}

cudaError_t cuda12_cudaThreadSetLimit(cudaLimit limit, size_t value) {
  return cudaDeviceSetLimit(limit, value);
}

cudaError_t cuda12_cudaThreadGetCacheConfig(cudaFuncCache *config) {
  return cudaDeviceGetCacheConfig(config);
}

cudaError_t cuda12_cudaThreadSetCacheConfig(cudaFuncCache config) { return cudaDeviceSetCacheConfig(config); }
