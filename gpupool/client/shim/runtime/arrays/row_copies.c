// 2D copies, and those that take an array's rows as one run of bytes.
#include "channels.h"
#include "copy_ends.h"

static End in_memory(const void *address, size_t pitch) {
  return (End){.memory = {(void *)address, pitch, 0, 0}};
}

// A null array must not pass for linear memory, so it becomes a handle that no array has.
static End in_array(cudaArray_const_t array, size_t x, size_t y) {
  return (End){.array = array ?: (cudaArray_const_t)1, .at = {x, y, 0}};
}

static cudaError_t copy_rows(End to, End from, size_t width, size_t height, cudaMemcpyKind kind,
                             When stream) {
  CUDA_MEMCPY3D copy;
  REQUIRE(bind_context());
  if (!width || !height) return cudaSuccess;
  REQUIRE(ends_join(to, from, (Extent){width, height, 1}, kind, &copy));
  return box_copy_submit(&copy, stream);
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return copy_rows(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind, NULL);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_rows(in_memory(to, to_pitch), in_memory(from, from_pitch), width, height, kind, &stream);
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
                                size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, height, kind, NULL);
}

cudaError_t cudaMemcpy2DToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from, size_t pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, height, kind, &stream);
}

cudaError_t cudaMemcpy2DFromArray(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                                  size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, height, kind, NULL);
}

cudaError_t cudaMemcpy2DFromArrayAsync(void *to, size_t pitch, cudaArray_const_t from, size_t x, size_t y,
                                       size_t width, size_t height, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, height, kind, &stream);
}

cudaError_t cudaMemcpy2DArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
                                     size_t from_x, size_t from_y, size_t width, size_t height,
                                     cudaMemcpyKind kind) {
  return copy_rows(in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, height, kind, NULL);
}

// A run of bytes that goes on from the end of one row of an array at the start of the next.
typedef struct {
  End end;
  size_t row_size;  // zero in linear memory
} Run;

static cudaError_t start_run(End end, size_t size, Run *run) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  *run = (Run){end, 0};
  if (!end.array) return cudaSuccess;
  cudaError_t error = array_shape(end.array, &shape);
  if (error) return error;
  Extent whole = array_extent(&shape);
  run->row_size = whole.width;
  bool fits = end.at.x < whole.width && end.at.y < whole.height &&
              size <= (whole.height - end.at.y) * whole.width - end.at.x;
  return fits ? cudaSuccess : cudaErrorInvalidValue;
}

static size_t rest_of_row(Run run) { return run.row_size ? run.row_size - run.end.at.x : SIZE_MAX; }

static bool has_rows_of(Run run, size_t width) { return !run.row_size || run.row_size == width; }

static void advance(Run *run, size_t size) {
  if (!run->row_size) {
    run->end.memory.ptr = (char *)run->end.memory.ptr + size;
    return;
  }
  run->end.at.y += (run->end.at.x + size) / run->row_size;
  run->end.at.x = (run->end.at.x + size) % run->row_size;
}

static cudaError_t copy_run(End target, End origin, size_t size, cudaMemcpyKind kind, When stream) {
  Run to, from;
  REQUIRE(bind_context());
  if (!size) return cudaSuccess;
  REQUIRE(start_run(target, size, &to));
  REQUIRE(start_run(origin, size, &from));
  while (size) {
    size_t width = MIN(size, MIN(rest_of_row(to), rest_of_row(from)));
    size_t height = has_rows_of(to, width) && has_rows_of(from, width) ? size / width : 1;
    to.end.memory.pitch = from.end.memory.pitch = width;
    REQUIRE(copy_rows(to.end, from.end, width, height, kind, stream));
    advance(&to, width * height);
    advance(&from, width * height);
    size -= width * height;
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpyToArray(cudaArray_t to, size_t x, size_t y, const void *from, size_t size,
                              cudaMemcpyKind kind) {
  return copy_run(in_array(to, x, y), in_memory(from, 0), size, kind, NULL);
}

cudaError_t cudaMemcpyToArrayAsync(cudaArray_t to, size_t x, size_t y, const void *from, size_t size,
                                   cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_run(in_array(to, x, y), in_memory(from, 0), size, kind, &stream);
}

cudaError_t cudaMemcpyFromArray(void *to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                cudaMemcpyKind kind) {
  return copy_run(in_memory(to, 0), in_array(from, x, y), size, kind, NULL);
}

cudaError_t cudaMemcpyFromArrayAsync(void *to, cudaArray_const_t from, size_t x, size_t y, size_t size,
                                     cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_run(in_memory(to, 0), in_array(from, x, y), size, kind, &stream);
}

cudaError_t cudaMemcpyArrayToArray(cudaArray_t to, size_t to_x, size_t to_y, cudaArray_const_t from,
                                   size_t from_x, size_t from_y, size_t size, cudaMemcpyKind kind) {
  return copy_run(in_array(to, to_x, to_y), in_array(from, from_x, from_y), size, kind, NULL);
}
