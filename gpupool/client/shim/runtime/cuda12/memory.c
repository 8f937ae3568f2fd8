// CUDA 12's calls about memory.
#include <string.h>

#include "cudart_12_abi.h"
#include "runtime/runtime.h"

// CUDA 13 added padding at the end.
cudaError_t cuda12_cudaPointerGetAttributes(cudaPointerAttributes_12 *attributes, const void *address) {
  cudaPointerAttributes found;
  REQUIRE(cudaPointerGetAttributes(attributes ? &found : NULL, address));
  memcpy(attributes, &found, sizeof *attributes);
  return cudaSuccess;
}

cudaError_t cuda12_cudaMemAdvise(const void *start, size_t size, cudaMemoryAdvise advice, int device) {
  IN_CONTEXT(cuMemAdvise((CUdeviceptr)start, size, (CUmem_advise)advice, device));
}

cudaError_t cuda12_cudaMemPrefetchAsync(const void *start, size_t size, int device, cudaStream_t stream) {
  IN_CONTEXT(cuMemPrefetchAsync((CUdeviceptr)start, size, device, stream));
}
