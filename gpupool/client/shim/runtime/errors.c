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
    default:
      return gpupool_error_text(error) ?: cudaGetErrorName(error);
  }
}

// For exports.h. An unserved call must show in cudaGetLastError too.
int refuse_call(const char *call, atomic_bool *named) { return report(gpupool_unserved(call, named)); }
