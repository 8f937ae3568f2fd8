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
