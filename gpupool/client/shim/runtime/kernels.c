// Launches, and what else is asked of a kernel.
#include <string.h>

#include "registry.h"

// A launch's arguments may themselves launch, between its push and its pop.
#define MAX_NESTED_LAUNCHES 16

typedef struct {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
} Configuration;

static __thread struct {
  Configuration entries[MAX_NESTED_LAUNCHES];
  int depth;
} pushed;

EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  if (pushed.depth == MAX_NESTED_LAUNCHES) return report(NOT_SERVED("launching inside 16 other launches"));
  pushed.entries[pushed.depth++] = (Configuration){grid, block, shared_bytes, stream};
  return 0;
}

EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                              cudaStream_t *stream) {
  if (!pushed.depth) return report(cudaErrorMissingConfiguration);
  Configuration *top = &pushed.entries[--pushed.depth];
  *grid = top->grid, *block = top->block, *shared_bytes = top->shared_bytes, *stream = top->stream;
  return cudaSuccess;
}

static int find_function(Symbol *kernel, CUfunction *function) {
  const Binding *binding;
  if (!kernel) return cudaErrorInvalidResourceHandle;
  TRY(symbol_bind(kernel, &binding));
  *function = binding->function;
  return cudaSuccess;
}

EXPORT cudaError_t __cudaGetKernel(Symbol **kernel, const void *host_function) {
  *kernel = registered_kernel(host_function);
  return report(*kernel ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

static cudaError_t launch(CUfunction function, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                          cudaStream_t stream) {
  if (shared_bytes > UINT32_MAX) return report(cudaErrorInvalidValue);
  return report(cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes,
                               stream, arguments, NULL));
}

EXPORT cudaError_t __cudaLaunchKernel(Symbol *kernel, dim3 grid, dim3 block, void **arguments,
                                      size_t shared_bytes, cudaStream_t stream) {
  CUfunction function;
  REQUIRE(find_function(kernel, &function));
  return launch(function, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  return launch(function, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  if (shared_bytes > UINT32_MAX) return report(cudaErrorInvalidValue);
  return report(cuLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                          shared_bytes, stream, arguments));
}

// The two APIs lay out a launch attribute alike.
static int configure(const void *kernel, const cudaLaunchConfig_t *given, CUfunction *function,
                     CUlaunchConfig *config) {
  if (!given || given->dynamicSmemBytes > UINT32_MAX) return cudaErrorInvalidValue;
  dim3 grid = given->gridDim, block = given->blockDim;
  *config = (CUlaunchConfig){grid.x,
                             grid.y,
                             grid.z,
                             block.x,
                             block.y,
                             block.z,
                             given->dynamicSmemBytes,
                             given->stream,
                             (CUlaunchAttribute *)given->attrs,
                             given->numAttrs};
  return kernel_function(kernel, function);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *given, const void *kernel, void **arguments) {
  CUfunction function;
  CUlaunchConfig config;
  REQUIRE(configure(kernel, given, &function, &config));
  return report(cuLaunchKernelEx(&config, function, arguments, NULL));
}

cudaError_t cudaOccupancyMaxActiveClusters(int *count, const void *kernel, const cudaLaunchConfig_t *given) {
  CUfunction function;
  CUlaunchConfig config;
  REQUIRE(configure(kernel, given, &function, &config));
  return report(cuOccupancyMaxActiveClusters(count, function, &config));
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int *blocks, const void *kernel,
                                                 const cudaLaunchConfig_t *given) {
  CUfunction function;
  CUlaunchConfig config;
  REQUIRE(configure(kernel, given, &function, &config));
  return report(cuOccupancyMaxPotentialClusterSize(blocks, function, &config));
}

#define FIELD(name, attribute) \
  {offsetof(cudaFuncAttributes, name), sizeof((cudaFuncAttributes *)0)->name, CU_FUNC_ATTRIBUTE_##attribute}

static const struct {
  size_t offset, size;
  CUfunction_attribute attribute;
} fields[] = {
    FIELD(sharedSizeBytes, SHARED_SIZE_BYTES),
    FIELD(constSizeBytes, CONST_SIZE_BYTES),
    FIELD(localSizeBytes, LOCAL_SIZE_BYTES),
    FIELD(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    FIELD(numRegs, NUM_REGS),
    FIELD(ptxVersion, PTX_VERSION),
    FIELD(binaryVersion, BINARY_VERSION),
    FIELD(cacheModeCA, CACHE_MODE_CA),
    FIELD(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES),
    FIELD(preferredShmemCarveout, PREFERRED_SHARED_MEMORY_CARVEOUT),
    FIELD(clusterDimMustBeSet, CLUSTER_SIZE_MUST_BE_SET),
    FIELD(requiredClusterWidth, REQUIRED_CLUSTER_WIDTH),
    FIELD(requiredClusterHeight, REQUIRED_CLUSTER_HEIGHT),
    FIELD(requiredClusterDepth, REQUIRED_CLUSTER_DEPTH),
    FIELD(clusterSchedulingPolicyPreference, CLUSTER_SCHEDULING_POLICY_PREFERENCE),
    FIELD(nonPortableClusterSizeAllowed, NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
};

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *kernel) {
  CUfunction function;
  if (!attributes) return report(cudaErrorInvalidValue);
  REQUIRE(kernel_function(kernel, &function));
  memset(attributes, 0, sizeof *attributes);
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
    int value;
    REQUIRE(cuFuncGetAttribute(&value, fields[i].attribute, function));
    memcpy((char *)attributes + fields[i].offset, &(size_t){value}, fields[i].size);
  }
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute attribute, int value) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  return report(cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value));
}

cudaError_t cudaFuncSetCacheConfig(const void *kernel, cudaFuncCache config) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  return report(cuFuncSetCacheConfig(function, (CUfunc_cache)config));
}

cudaError_t cudaFuncSetSharedMemConfig(const void *kernel, cudaSharedMemConfig config) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  return report(cuFuncSetSharedMemConfig(function, (CUsharedconfig)config));
}

cudaError_t cudaFuncGetParamInfo(const void *kernel, size_t index, size_t *offset, size_t *size) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  return report(cuFuncGetParamInfo(function, index, offset, size));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  return report(
      cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared_bytes, flags));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads,
                                                          size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared_bytes, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *shared_bytes, const void *kernel, int blocks,
                                                      int threads) {
  CUfunction function;
  REQUIRE(kernel_function(kernel, &function));
  return report(cuOccupancyAvailableDynamicSMemPerBlock(shared_bytes, function, blocks, threads));
}
