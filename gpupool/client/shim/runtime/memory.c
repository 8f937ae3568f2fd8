// Allocating memory, and asking about it.
#include "runtime.h"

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

cudaError_t cudaHostRegister(void *address, size_t size, unsigned flags) {
  IN_CONTEXT(cuMemHostRegister_v2(address, size, flags));
}

cudaError_t cudaHostUnregister(void *address) { IN_CONTEXT(cuMemHostUnregister(address)); }

cudaError_t cudaHostGetDevicePointer(void **there, void *address, unsigned flags) {
  IN_CONTEXT(cuMemHostGetDevicePointer_v2((CUdeviceptr *)there, address, flags));
}

cudaError_t cudaMallocManaged(void **address, size_t size, unsigned flags) {
  REQUIRE(bind_context());
  if (!address) return report(cudaErrorInvalidValue);
  *address = NULL;
  return size ? report(cuMemAllocManaged((CUdeviceptr *)address, size, flags)) : cudaSuccess;
}

static CUmemLocation location_for_driver(cudaMemLocation location) {
  return (CUmemLocation){(CUmemLocationType)location.type, location.id};
}

cudaError_t cudaMemPrefetchAsync(const void *start, size_t size, cudaMemLocation location, unsigned flags,
                                 cudaStream_t stream) {
  IN_CONTEXT(cuMemPrefetchAsync_v2((CUdeviceptr)start, size, location_for_driver(location), flags, stream));
}

cudaError_t cudaMemAdvise(const void *start, size_t size, cudaMemoryAdvise advice, cudaMemLocation location) {
  IN_CONTEXT(cuMemAdvise_v2((CUdeviceptr)start, size, (CUmem_advise)advice, location_for_driver(location)));
}

cudaError_t cudaMemRangeGetAttribute(void *answer, size_t room, cudaMemRangeAttribute attribute,
                                     const void *start, size_t size) {
  IN_CONTEXT(
      cuMemRangeGetAttribute(answer, room, (CUmem_range_attribute)attribute, (CUdeviceptr)start, size));
}

cudaError_t cudaMemRangeGetAttributes(void **answers, size_t *rooms, cudaMemRangeAttribute *attributes,
                                      size_t count, const void *start, size_t size) {
  IN_CONTEXT(cuMemRangeGetAttributes(answers, rooms, (CUmem_range_attribute *)attributes, count,
                                     (CUdeviceptr)start, size));
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *start, size_t size, unsigned flags) {
  IN_CONTEXT(cuStreamAttachMemAsync(stream, (CUdeviceptr)start, size, flags));
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address) {
  REQUIRE(bind_context());
  if (!attributes) return report(cudaErrorInvalidValue);
  unsigned type, is_managed;
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                 CU_POINTER_ATTRIBUTE_HOST_POINTER};
  void *answers[] = {&type, &is_managed, &attributes->device, &attributes->devicePointer,
                     &attributes->hostPointer};
  *attributes = (cudaPointerAttributes){0};
  REQUIRE(cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers, (CUdeviceptr)address));
  attributes->type = is_managed ? cudaMemoryTypeManaged : (cudaMemoryType)type;
  return cudaSuccess;
}
