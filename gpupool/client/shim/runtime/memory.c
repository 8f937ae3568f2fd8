// Allocating memory, and asking about it.
#include "runtime.h"

#define NO_DEVICE (-2)

cudaError_t cudaMalloc(void **address, size_t size) {
  REQUIRE(bind_context());
  if (!address) return report(cudaErrorInvalidValue);
  *address = NULL;
  return size ? report(cuMemAlloc_v2((CUdeviceptr *)address, size)) : cudaSuccess;
}

cudaError_t cudaFree(void *address) { IN_CONTEXT(cuMemFree_v2((CUdeviceptr)address)); }

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  IN_CONTEXT(cuMemGetInfo_v2(available, total));
}

cudaError_t cudaHostAlloc(void **address, size_t size, unsigned flags) {
  IN_CONTEXT(cuMemHostAlloc(address, size, flags));
}

cudaError_t cudaMallocHost(void **address, size_t size) { return cudaHostAlloc(address, size, 0); }

cudaError_t cudaFreeHost(void *address) { IN_CONTEXT(cuMemFreeHost(address)); }

cudaError_t cudaHostGetFlags(unsigned *flags, void *address) {
  IN_CONTEXT(cuMemHostGetFlags(flags, address));
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address) {
  unsigned type;
  REQUIRE(bind_context());
  if (!attributes) return report(cudaErrorInvalidValue);
  *attributes = (cudaPointerAttributes){.device = NO_DEVICE, .hostPointer = (void *)address};
  if (cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)address))
    return cudaSuccess;
  attributes->type = type == CU_MEMORYTYPE_DEVICE ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
  attributes->devicePointer = (void *)address;
  if (type == CU_MEMORYTYPE_DEVICE) attributes->hostPointer = NULL;
  return report(
      cuPointerGetAttribute(&attributes->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)address));
}
