// Checks a launch and queues it. grid.c runs it.
#include <stdlib.h>
#include <string.h>

#include "grid.h"
#include "modules.h"
#include "streams.h"

enum { LAUNCH_PARAM_END, LAUNCH_PARAM_BUFFER_POINTER, LAUNCH_PARAM_BUFFER_SIZE };

// GPUs hand out shared memory in pieces, and programs that read a little past their own get away with it.
enum { SHARED_GRANULE = 256 };
// A recursive call needs more of the host's stack than of a GPU's, and the limit is meant for a GPU's.
enum { SPARE_LOCAL_SIZE = 16 << 10, SPARE_STACK_SIZE = 256 << 10, STACK_PER_LIMIT_BYTE = 32 };

static bool fits(Triple shape, uint32_t x, uint32_t y, uint32_t z) {
  return shape.x && shape.y && shape.z && shape.x <= x && shape.y <= y && shape.z <= z;
}

static CUresult check_shape(const Kernel *kernel, Triple grid, Triple block, uint32_t dynamic_shared_size) {
  REQUIRE_VALID(fits(grid, INT32_MAX, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT));
  REQUIRE_VALID(fits(block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH));
  REQUIRE_VALID(kernel_occupancy(kernel, volume(block), dynamic_shared_size) > 0);
  REQUIRE_VALID(!kernel->required_shape.x || memcmp(&kernel->required_shape, &block, sizeof block) == 0);
  return kernel->local_size <= MAX_LOCAL_SIZE ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult copy_packed(uint8_t *target, const Kernel *kernel, void **extra) {
  const void *buffer = NULL;
  const size_t *size = NULL;
  for (; (uintptr_t)extra[0] != LAUNCH_PARAM_END; extra += 2) {
    REQUIRE_VALID((uintptr_t)extra[0] <= LAUNCH_PARAM_BUFFER_SIZE);
    if ((uintptr_t)extra[0] == LAUNCH_PARAM_BUFFER_POINTER)
      buffer = extra[1];
    else
      size = extra[1];
  }
  if (!kernel->parameters_size) return CUDA_SUCCESS;
  REQUIRE_VALID(buffer && size && *size >= kernel->parameters_size);
  memcpy(target, buffer, kernel->parameters_size);
  return CUDA_SUCCESS;
}

static CUresult copy_parameters(uint8_t *target, const Kernel *kernel, void **separate, void **extra) {
  if (extra) return separate ? CUDA_ERROR_INVALID_VALUE : copy_packed(target, kernel, extra);
  for (uint32_t index = 0; index < kernel->parameter_count; index++) {
    REQUIRE_VALID(separate && separate[index]);
    memcpy(target + kernel->parameters[index].offset, separate[index], kernel->parameters[index].size);
  }
  return CUDA_SUCCESS;
}

static void run_launch(void *grid) {
  if (context_health() == CUDA_SUCCESS) context_fail(grid_run(grid));
  free(grid);
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned dynamic_shared_size,
                        CUstream stream, void **separate_parameters, void **extra) {
  Triple shape = {grid_x, grid_y, grid_z}, block_shape = {block_x, block_y, block_z};
  TRY(stream_ready(stream));
  REQUIRE(kernel, CUDA_ERROR_INVALID_HANDLE);
  TRY(check_shape(kernel, shape, block_shape, dynamic_shared_size));
  const CompiledKernel *code;
  TRY(kernel_code(kernel, &code));

  Grid *grid = malloc(sizeof *grid + kernel->parameters_size);
  REQUIRE(grid, CUDA_ERROR_OUT_OF_MEMORY);
  size_t stack_limit = context_limit(CU_LIMIT_STACK_SIZE);
  *grid = (Grid){
      .code = code,
      .name = kernel->name,
      .shape = shape,
      .block_shape = block_shape,
      .resident_blocks = core_count() * kernel_occupancy(kernel, volume(block_shape), dynamic_shared_size),
      .variables = kernel->module->variables_start,
      .dynamic_shared_size = dynamic_shared_size,
      .shared_size = align_up(kernel->shared_size + dynamic_shared_size, SHARED_GRANULE),
      .local_size = kernel->local_size + stack_limit + SPARE_LOCAL_SIZE,
      .stack_size = code->frame_bound + STACK_PER_LIMIT_BYTE * stack_limit + SPARE_STACK_SIZE,
      .parameters_size = kernel->parameters_size,
  };
  CUresult status = copy_parameters(grid->parameters, kernel, separate_parameters, extra);
  if (status == CUDA_SUCCESS)
    stream_submit(stream, run_launch, grid);
  else
    free(grid);
  return status;
}
