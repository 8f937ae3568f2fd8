// Choosing a device, and its settings.
#include <pthread.h>

#include "runtime.h"

#define SERVED_VERSION 13000

static __thread int chosen_device;
static CUcontext primaries[MAX_VGPUS];
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult bind_primary(int device) {
  unsigned flags;
  int active;
  TRY(cuInit(0));
  TRY(cuDevicePrimaryCtxGetState(device, &flags, &active));
  pthread_mutex_lock(&primaries_lock);
  CUresult result =
      active && primaries[device] ? CUDA_SUCCESS : cuDevicePrimaryCtxRetain(&primaries[device], device);
  pthread_mutex_unlock(&primaries_lock);
  TRY(result);
  chosen_device = device;
  return cuCtxSetCurrent(primaries[device]);
}

static int current_device(void) {
  CUdevice device;
  return cuCtxGetDevice(&device) == CUDA_SUCCESS ? device : chosen_device;
}

CUresult bind_context(void) {
  CUdevice device;
  return cuCtxGetDevice(&device) == CUDA_SUCCESS ? CUDA_SUCCESS : bind_primary(chosen_device);
}

cudaError_t cudaDriverGetVersion(int *version) { return report(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int *version) {
  if (!version) return report(cudaErrorInvalidValue);
  *version = SERVED_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
  if (count) *count = 0;
  REQUIRE(cuInit(0));
  return report(cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *device) {
  REQUIRE(cuInit(0));
  if (!device) return report(cudaErrorInvalidValue);
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return report(bind_primary(device)); }

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  REQUIRE(cuInit(0));
  return report(cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int room, int device) {
  REQUIRE(cuInit(0));
  return report(cuDeviceGetPCIBusId(id, room, device));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
  REQUIRE(cuInit(0));
  return report(cuDeviceCanAccessPeer(can, device, peer));
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  REQUIRE(cuInit(0));
  return report(cuDevicePrimaryCtxSetFlags_v2(current_device(), flags));
}

cudaError_t cudaGetDeviceFlags(unsigned *flags) {
  int active;
  REQUIRE(cuInit(0));
  REQUIRE(cuDevicePrimaryCtxGetState(current_device(), flags, &active));
  *flags |= CU_CTX_MAP_HOST;  // the runtime always has it
  return cudaSuccess;
}

cudaError_t cudaDeviceReset(void) {
  REQUIRE(cuInit(0));
  chosen_device = current_device();
  return report(cuDevicePrimaryCtxReset_v2(chosen_device));
}

cudaError_t cudaDeviceSynchronize(void) { IN_CONTEXT(cuCtxSynchronize()); }

cudaError_t cudaDeviceGetLimit(size_t *value, cudaLimit limit) {
  IN_CONTEXT(cuCtxGetLimit(value, (CUlimit)limit));
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  IN_CONTEXT(cuCtxSetLimit((CUlimit)limit, value));
}

cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache *config) {
  IN_CONTEXT(cuCtxGetCacheConfig((CUfunc_cache *)config));
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache config) {
  IN_CONTEXT(cuCtxSetCacheConfig((CUfunc_cache)config));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  IN_CONTEXT(cuCtxGetStreamPriorityRange(least, greatest));
}
