// Kernel launches, and the attributes that bound them.
#include <string.h>

#include "core/addresses.h"
#include "forwarders.h"
#include "kernel.h"
#include "private.h"

static CUresult pack_extra(void **extra, const Kernel *kernel, char *packed) {
  const void *buffer = NULL;
  const size_t *size = NULL;
  for (; *extra; extra += 2) {
    if (*extra == EXTRA_BUFFER_POINTER)
      buffer = extra[1];
    else if (*extra == EXTRA_BUFFER_SIZE)
      size = extra[1];
    else
      return CUDA_ERROR_INVALID_VALUE;
  }
  if (!buffer || !size) return kernel->parameter_bytes ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
  memcpy(packed, buffer, *size < kernel->parameter_bytes ? *size : kernel->parameter_bytes);
  return CUDA_SUCCESS;
}

static CUresult pack(void **parameters, void **extra, const Kernel *kernel, char *packed) {
  memset(packed, 0, kernel->parameter_bytes);
  if (extra) return parameters ? CUDA_ERROR_INVALID_VALUE : pack_extra(extra, kernel, packed);
  for (uint32_t i = 0; i < kernel->parameter_count; i++) {
    if (!parameters || !parameters[i]) return CUDA_ERROR_INVALID_VALUE;
    memcpy(packed + kernel->parameters[i].offset, parameters[i], kernel->parameters[i].size);
  }
  return CUDA_SUCCESS;
}

static bool is_within_limits(const LaunchShape *shape, const Kernel *kernel, const DeviceFacts *device) {
  for (int axis = 0; axis < 3; axis++)
    if (shape->grid[axis] - 1 >= (unsigned)device->attributes[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis] ||
        shape->block[axis] - 1 >= (unsigned)device->attributes[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis])
      return false;
  return shape->block[0] * shape->block[1] * shape->block[2] <= (unsigned)kernel->max_threads &&
         shape->shared_bytes <= (unsigned)kernel->max_dynamic_shared;
}

// A kernel can reach pinned memory only through a local executor.
static void look_for_pinned_memory(Vgpu *vgpu, const uint64_t *words, size_t count) {
  for (size_t i = 0; i < count && !vgpu->kernels_got_pinned_memory; i++) {
    Allocation allocation;
    if (words[i] - ARENA >= ARENA_SIZE || address_find(words[i], 0, &allocation)) continue;
    vgpu->kernels_got_pinned_memory = true;
    if (!vgpu->channel->facts.shares_pinned_memory)
      gpupool_complain(
          "a kernel was given a pointer to pinned host memory, which a remote GPU cannot reach. "
          "Copy the data to the GPU, or run on this machine's own with --policy local_first.");
  }
}

static CUresult launch(Vgpu *vgpu, ObjectId function, LaunchShape shape, ObjectId stream,
                       const uint64_t *packed) {
  Kernel *kernel = handle_entry(function)->detail;
  ENTER(channel, vgpu);
  look_for_pinned_memory(vgpu, packed, kernel->parameter_bytes / sizeof *packed);
  // A launch that may be refused waits, so that the program gets the driver's own verdict at once.
  bool doubtful = !kernel->has_launched || !is_within_limits(&shape, kernel, &channel->facts);
  TRY(send_gpLaunch(&channel->caller, doubtful, function, shape, stream, packed, kernel->parameter_bytes));
  if (doubtful) kernel->has_launched = true;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
  Context *context = NULL;
  ObjectId function_id, stream_id;
  TRY(handle_find(function, KIND_FUNCTION, &context, &function_id));
  TRY(stream_find(stream, &context, &stream_id));
  const Kernel *kernel = handle_entry(function_id)->detail;
  uint64_t packed[kernel->parameter_bytes / sizeof(uint64_t) + 1];
  TRY(pack(parameters, extra, kernel, (char *)packed));
  LaunchShape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
  TRY(launch(context->vgpu, function_id, shape, stream_id, packed));
  vgpu_count_launch(context->vgpu);
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  Context *context = NULL;
  ObjectId id;
  TRY(handle_find(function, KIND_FUNCTION, &context, &id));
  TRY(forward_cuFuncSetAttribute(function, attribute, value));
  Kernel *kernel = handle_entry(id)->detail;
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    kernel->max_dynamic_shared = value;
  else
    kernel->has_launched = false;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, 0);
}
