#include "runtime.h"

#define UNKNOWN_CODE "unrecognized error code"

static __thread cudaError_t last_error;

cudaError_t report(int error) {
  if (error && error != cudaErrorNotReady) last_error = error;
  return error;
}

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

const char *cudaGetErrorName(cudaError_t error) {
#define MATCH(code) \
  if (error == code) return #code;
  EACH_cudaError_t(MATCH) return UNKNOWN_CODE;
}

const char *cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInvalidSymbol:
      return "invalid device symbol";
    case cudaErrorInvalidMemcpyDirection:
      return "invalid copy direction for memcpy";
    case cudaErrorInvalidDeviceFunction:
      return "invalid device function";
    case cudaErrorInvalidPitchValue:
      return "invalid pitch argument";
    case cudaErrorInvalidHostPointer:
      return "invalid host pointer";
    case cudaErrorInvalidDevicePointer:
      return "invalid device pointer";
    case cudaErrorInvalidTexture:
      return "invalid texture reference";
    case cudaErrorInvalidSurface:
      return "invalid surface reference";
    case cudaErrorInvalidChannelDescriptor:
      return "invalid channel descriptor";
    case cudaErrorInvalidFilterSetting:
      return "linear filtering not supported for non-float type";
    case cudaErrorInvalidNormSetting:
      return "read as normalized float not supported for data type";
    case cudaErrorInsufficientDriver:
      return "CUDA driver version is insufficient for CUDA runtime version";
    case cudaErrorMissingConfiguration:
      return "__global__ function call is not configured";
    default:
      return gpupool_error_text(error) ?: cudaGetErrorName(error);
  }
}

// For exports.h. An unserved call must show in cudaGetLastError too.
int refuse_call(const char *call, atomic_bool *named) { return report(gpupool_unserved(call, named)); }

// For an entry point of a static runtime that is newer than the shim.
EXPORT int gpupool_refuse_runtime_call(const char *call, atomic_bool *named) {
  return refuse_call(call, named);
}
