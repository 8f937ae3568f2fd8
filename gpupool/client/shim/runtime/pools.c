// Stream-ordered pools. The two APIs lay their structs out alike.
#include "runtime.h"

_Static_assert(sizeof(cudaMemPoolProps) == sizeof(CUmemPoolProps), "pools are described differently");
_Static_assert(sizeof(cudaMemAccessDesc) == sizeof(CUmemAccessDesc), "access is described differently");

cudaError_t cudaMallocAsync(void **address, size_t size, cudaStream_t stream) {
  IN_CONTEXT(cuMemAllocAsync((CUdeviceptr *)address, size, stream));
}

cudaError_t cudaMallocFromPoolAsync(void **address, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  IN_CONTEXT(cuMemAllocFromPoolAsync((CUdeviceptr *)address, size, pool, stream));
}

cudaError_t cudaFreeAsync(void *address, cudaStream_t stream) {
  IN_CONTEXT(cuMemFreeAsync((CUdeviceptr)address, stream));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
  IN_CONTEXT(cuDeviceGetDefaultMemPool(pool, device));
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) {
  IN_CONTEXT(cuDeviceGetMemPool(pool, device));
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  IN_CONTEXT(cuDeviceSetMemPool(device, pool));
}

cudaError_t cudaMemGetDefaultMemPool(cudaMemPool_t *pool, cudaMemLocation *location,
                                     cudaMemAllocationType type) {
  IN_CONTEXT(cuMemGetDefaultMemPool(pool, (CUmemLocation *)location, (CUmemAllocationType)type));
}

cudaError_t cudaMemGetMemPool(cudaMemPool_t *pool, cudaMemLocation *location, cudaMemAllocationType type) {
  IN_CONTEXT(cuMemGetMemPool(pool, (CUmemLocation *)location, (CUmemAllocationType)type));
}

cudaError_t cudaMemSetMemPool(cudaMemLocation *location, cudaMemAllocationType type, cudaMemPool_t pool) {
  IN_CONTEXT(cuMemSetMemPool((CUmemLocation *)location, (CUmemAllocationType)type, pool));
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *properties) {
  IN_CONTEXT(cuMemPoolCreate(pool, (const CUmemPoolProps *)properties));
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { IN_CONTEXT(cuMemPoolDestroy(pool)); }

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept) { IN_CONTEXT(cuMemPoolTrimTo(pool, kept)); }

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void *value) {
  IN_CONTEXT(cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void *value) {
  IN_CONTEXT(cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags *flags, cudaMemPool_t pool, cudaMemLocation *location) {
  IN_CONTEXT(cuMemPoolGetAccess((CUmemAccess_flags *)flags, pool, (CUmemLocation *)location));
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc *wishes, size_t count) {
  IN_CONTEXT(cuMemPoolSetAccess(pool, (const CUmemAccessDesc *)wishes, count));
}
