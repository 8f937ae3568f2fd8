// The occupancy calls that follow from how many blocks fit on a multiprocessor.
#include "modules.h"

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *size, CUfunction kernel, int blocks,
                                                 int block_threads) {
  int most;
  TRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&most, kernel, block_threads, 0, 0));
  REQUIRE_VALID(size && blocks > 0 && blocks <= most);
  size_t share = MAX_SHARED_SIZE / blocks - kernel->shared_size, limit = kernel->max_dynamic_shared_size;
  *size = share < limit ? share : limit;
  return CUDA_SUCCESS;
}

// Clusters came with compute capability 9.0.
static CUresult lack_clusters(int *answer, CUfunction kernel, const CUlaunchConfig *config) {
  TRY(context_health());
  REQUIRE(kernel, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE_VALID(answer && config);
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuOccupancyMaxActiveClusters(int *count, CUfunction kernel, const CUlaunchConfig *config) {
  return lack_clusters(count, kernel, config);
}

CUresult cuOccupancyMaxPotentialClusterSize(int *blocks, CUfunction kernel, const CUlaunchConfig *config) {
  return lack_clusters(blocks, kernel, config);
}
