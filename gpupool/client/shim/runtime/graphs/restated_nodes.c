// Kernel nodes, and the calls for any type of node, whose parameters are restated for the driver.
#include <string.h>

#include "runtime/box_copies.h"
#include "runtime/registry.h"

_Static_assert(sizeof(cudaGraphNodeParams) == sizeof(CUgraphNodeParams), "most types are laid out alike");

static int restate_kernel(const cudaKernelNodeParams *given, CUgraphNodeParams *general) {
  CUfunction function;
  if (!given) return cudaErrorInvalidValue;
  if (!given->func) return cudaErrorInvalidDeviceFunction;
  TRY(kernel_function(given->func, &function));
  dim3 grid = given->gridDim, block = given->blockDim;
  *general =
      (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_KERNEL,
                          .kernel = {function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                     given->sharedMemBytes, given->kernelParams, .extra = given->extra}};
  return cudaSuccess;
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *dependencies, size_t count,
                                   const cudaKernelNodeParams *given) {
  CUgraphNodeParams general;
  REQUIRE(restate_kernel(given, &general));
  return report(cuGraphAddNode(node, graph, dependencies, count, &general));
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams *given) {
  CUgraphNodeParams general;
  REQUIRE(restate_kernel(given, &general));
  return report(cuGraphNodeSetParams(node, &general));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams *given) {
  CUgraphNodeParams general;
  REQUIRE(restate_kernel(given, &general));
  return report(cuGraphExecNodeSetParams(executable, node, &general));
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams *answer) {
  CUDA_KERNEL_NODE_PARAMS kept;
  if (!answer) return report(cudaErrorInvalidValue);
  REQUIRE(bind_context());
  REQUIRE(cuGraphKernelNodeGetParams_v2(node, &kept));
  *answer = (cudaKernelNodeParams){(void *)function_origin(kept.func),
                                   {kept.gridDimX, kept.gridDimY, kept.gridDimZ},
                                   {kept.blockDimX, kept.blockDimY, kept.blockDimZ},
                                   kept.sharedMemBytes,
                                   kept.kernelParams,
                                   kept.extra};
  return cudaSuccess;
}

static int restate(const cudaGraphNodeParams *given, CUgraphNodeParams *general) {
  TRY(bind_context());
  if (!given) return cudaErrorInvalidValue;
  const cudaKernelNodeParamsV2 *kernel = &given->kernel;
  memcpy(general, given, sizeof *general);
  switch (given->type) {
    case cudaGraphNodeTypeKernel:
      return restate_kernel(
          &(cudaKernelNodeParams){kernel->func, kernel->gridDim, kernel->blockDim, kernel->sharedMemBytes,
                                  kernel->kernelParams, kernel->extra},
          general);
    case cudaGraphNodeTypeMemcpy:
      return box_copy_for_driver(&given->memcpy.copyParams, &general->memcpy.copyParams);
    case cudaGraphNodeTypeMemset:
      general->memset.ctx = NULL;
      return cudaSuccess;
    default:
      return cudaSuccess;
  }
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                             const cudaGraphEdgeData *data, size_t count, cudaGraphNodeParams *given) {
  CUgraphNodeParams general;
  REQUIRE(restate(given, &general));
  REQUIRE(cuGraphAddNode_v2(node, graph, dependencies, (const CUgraphEdgeData *)data, count, &general));
  if (given->type == cudaGraphNodeTypeMemAlloc) given->alloc.dptr = (void *)general.alloc.dptr;
  return cudaSuccess;
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams *given) {
  CUgraphNodeParams general;
  REQUIRE(restate(given, &general));
  return report(cuGraphNodeSetParams(node, &general));
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                       cudaGraphNodeParams *given) {
  CUgraphNodeParams general;
  REQUIRE(restate(given, &general));
  return report(cuGraphExecNodeSetParams(executable, node, &general));
}
