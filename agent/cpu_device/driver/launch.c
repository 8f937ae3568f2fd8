#include "launch.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "grid.h"
#include "memory.h"
#include "modules.h"
#include "streams.h"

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

CUresult copy_parameters(uint8_t *target, const Kernel *kernel, void **separate, void **extra) {
  if (extra) return separate ? CUDA_ERROR_INVALID_VALUE : copy_packed(target, kernel, extra);
  for (uint32_t index = 0; index < kernel->parameter_count; index++) {
    REQUIRE_VALID(separate && separate[index]);
    memcpy(target + kernel->parameters[index].offset, separate[index], kernel->parameters[index].size);
  }
  return CUDA_SUCCESS;
}

CUresult read_attributes(const CUlaunchAttribute *attributes, unsigned count, bool *cooperative) {
  REQUIRE_VALID(attributes || !count);
  *cooperative = false;
  // The others are hints to hardware that is not here.
  for (unsigned index = 0; index < count; index++) {
    const CUlaunchAttribute *each = &attributes[index];
    if (each->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) *cooperative = each->value.cooperative;
    if (each->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      REQUIRE((each->value.clusterDim.x | each->value.clusterDim.y | each->value.clusterDim.z) <= 1,
              CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
  return CUDA_SUCCESS;
}

// Cooperative groups count arrivals there. Grids run one at a time, so all share it.
enum { WORKSPACE_SIZE = 64 };

static CUresult find_workspace(uint64_t *address) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static CUdeviceptr workspace;
  pthread_mutex_lock(&lock);
  CUresult status = workspace ? CUDA_SUCCESS : memory_allocate(&workspace, WORKSPACE_SIZE);
  *address = workspace;
  pthread_mutex_unlock(&lock);
  return status;
}

static CUresult prepare(const CUlaunchConfig *config, CUfunction kernel, void **separate_parameters,
                        void **extra, Grid **prepared) {
  Triple shape = {config->gridDimX, config->gridDimY, config->gridDimZ};
  Triple block_shape = {config->blockDimX, config->blockDimY, config->blockDimZ};
  uint32_t dynamic_shared_size = config->sharedMemBytes;
  bool cooperative;
  REQUIRE(kernel, CUDA_ERROR_INVALID_HANDLE);
  TRY(check_shape(kernel, shape, block_shape, dynamic_shared_size));
  TRY(read_attributes(config->attrs, config->numAttrs, &cooperative));
  uint32_t resident_blocks =
      core_count() * kernel_occupancy(kernel, volume(block_shape), dynamic_shared_size);
  uint64_t workspace = 0;
  if (cooperative) {
    REQUIRE(volume(shape) <= resident_blocks, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    TRY(find_workspace(&workspace));
  }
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
      .resident_blocks = resident_blocks,
      .workspace = workspace,
      .variables = kernel->module->variables_start,
      .dynamic_shared_size = dynamic_shared_size,
      .shared_size = align_up(kernel->shared_size + dynamic_shared_size, SHARED_GRANULE),
      .local_size = kernel->local_size + stack_limit + SPARE_LOCAL_SIZE,
      .stack_size = code->frame_bound + STACK_PER_LIMIT_BYTE * stack_limit + SPARE_STACK_SIZE,
      .parameters_size = kernel->parameters_size,
  };
  CUresult status = copy_parameters(grid->parameters, kernel, separate_parameters, extra);
  if (status == CUDA_SUCCESS)
    *prepared = grid;
  else
    free(grid);
  return status;
}

static void run_launch(void *argument) {
  Grid *grid = argument;
  if (grid->workspace) memset((void *)grid->workspace, 0, WORKSPACE_SIZE);
  if (context_health() == CUDA_SUCCESS) context_fail(grid_run(grid));
  free(grid);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **separate_parameters,
                          void **extra) {
  Grid *grid;
  REQUIRE_VALID(config);
  TRY(stream_ready(config->hStream));
  TRY(prepare(config, kernel, separate_parameters, extra, &grid));
  stream_submit(config->hStream, run_launch, grid);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned dynamic_shared_size,
                        CUstream stream, void **separate_parameters, void **extra) {
  CUlaunchConfig config = {grid_x, grid_y, grid_z, block_x, block_y, block_z, dynamic_shared_size,
                           stream, NULL,   0};
  return cuLaunchKernelEx(&config, kernel, separate_parameters, extra);
}
