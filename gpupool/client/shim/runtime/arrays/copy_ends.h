// The two ends of a 2D or 3D copy, on their way to the driver.
#pragma once
#include "runtime/runtime.h"

// A stream to copy in, or null to copy at once.
typedef const cudaStream_t *When;

// An array or else linear memory, and a place in it whose x is in bytes.
typedef struct {
  cudaArray_const_t array;
  cudaPos at;
  cudaPitchedPtr memory;
} End;

cudaError_t ends_join(End to, End from, Extent extent, cudaMemcpyKind kind, CUDA_MEMCPY3D *copy);
cudaError_t box_copy_submit(const CUDA_MEMCPY3D *copy, When stream);
