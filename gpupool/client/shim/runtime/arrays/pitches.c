// Pitched memory: allocating it, and filling its rows.
#include "runtime/runtime.h"

// Of the sizes that the driver takes, the one that asks for nothing special.
#define ELEMENT_BYTES 4

// A stream to fill in, or null to fill at once.
typedef const cudaStream_t *When;

cudaError_t cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height) {
  REQUIRE(bind_context());
  if (!address || !pitch) return report(cudaErrorInvalidValue);
  *address = NULL;
  *pitch = 0;
  if (!width || !height) return cudaSuccess;
  return report(cuMemAllocPitch_v2((CUdeviceptr *)address, pitch, width, height, ELEMENT_BYTES));
}

cudaError_t cudaMalloc3D(cudaPitchedPtr *memory, cudaExtent extent) {
  size_t rows;
  if (!memory) return report(cudaErrorInvalidValue);
  if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) return report(cudaErrorMemoryAllocation);
  *memory = (cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
  return cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width, rows);
}

static cudaError_t fill_rows(void *to, size_t pitch, int value, size_t width, size_t height, When stream) {
  CUdeviceptr address = (CUdeviceptr)to;
  REQUIRE(bind_context());
  if (!width || !height) return cudaSuccess;
  return report(stream ? cuMemsetD2D8Async(address, pitch, value, width, height, *stream)
                       : cuMemsetD2D8_v2(address, pitch, value, width, height));
}

static cudaError_t fill_box(cudaPitchedPtr to, int value, cudaExtent extent, When stream) {
  size_t rows;
  if (!extent.width || !extent.height || !extent.depth) return report(bind_context());
  if (extent.depth == 1 || extent.height == to.ysize) {
    if (__builtin_mul_overflow(extent.height, extent.depth, &rows)) return report(cudaErrorInvalidValue);
    return fill_rows(to.ptr, to.pitch, value, extent.width, rows, stream);
  }
  if (extent.height > to.ysize) return report(cudaErrorInvalidValue);
  for (size_t z = 0; z < extent.depth; z++)
    REQUIRE(fill_rows((char *)to.ptr + z * to.ysize * to.pitch, to.pitch, value, extent.width, extent.height,
                      stream));
  return cudaSuccess;
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t height) {
  return fill_rows(to, pitch, value, width, height, NULL);
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill_rows(to, pitch, value, width, height, &stream);
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return fill_box(to, value, extent, NULL);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return fill_box(to, value, extent, &stream);
}
