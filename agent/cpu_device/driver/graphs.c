// Graphs of kernels, copies and fills. A node is added after those that it depends on, and the queue runs one
// job at a time, so a launch just submits them in that order.
#include <stdlib.h>
#include <string.h>

#include "launch.h"
#include "modules.h"
#include "streams.h"

struct CUgraphNode_st {
  CUgraphNode next;
  CUgraphNodeParams given;
  CUlaunchAttribute cooperative;
  size_t parameters_size;
  uint8_t parameters[];
};

struct CUgraph_st {
  CUgraphNode first, last;
};

struct CUgraphExec_st {
  struct CUgraph_st graph;
};

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  TRY(device_ready());
  REQUIRE_VALID(graph && !flags);
  return (*graph = calloc(1, sizeof **graph)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void append(CUgraph graph, CUgraphNode node) {
  node->next = NULL;
  *(graph->last ? &graph->last->next : &graph->first) = node;
  graph->last = node;
}

static CUresult append_copies(CUgraph graph, CUgraph original) {
  for (CUgraphNode node = original->first; node; node = node->next) {
    CUgraphNode copy = malloc(sizeof *node + node->parameters_size);
    REQUIRE(copy, CUDA_ERROR_OUT_OF_MEMORY);
    append(graph, memcpy(copy, node, sizeof *node + node->parameters_size));
  }
  return CUDA_SUCCESS;
}

static void clear(CUgraph graph) {
  for (CUgraphNode node; (node = graph->first); free(node)) graph->first = node->next;
}

CUresult cuGraphDestroy(CUgraph graph) {
  REQUIRE_VALID(graph);
  clear(graph);
  free(graph);
  return CUDA_SUCCESS;
}

static bool is_supported(const CUgraphNodeParams *given) {
  const CUDA_MEMCPY3D *copy = &given->memcpy.copyParams;
  if (given->type == CU_GRAPH_NODE_TYPE_MEMCPY)
    return copy->srcMemoryType == CU_MEMORYTYPE_DEVICE && copy->dstMemoryType == CU_MEMORYTYPE_DEVICE &&
           copy->Height == 1 && copy->Depth == 1 &&
           !(copy->srcXInBytes | copy->srcY | copy->srcZ | copy->dstXInBytes | copy->dstY | copy->dstZ);
  return given->type == CU_GRAPH_NODE_TYPE_KERNEL || given->type == CU_GRAPH_NODE_TYPE_MEMSET ||
         given->type == CU_GRAPH_NODE_TYPE_GRAPH || given->type == CU_GRAPH_NODE_TYPE_EMPTY;
}

CUresult cuGraphAddNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *given) {
  REQUIRE_VALID(added && graph && given && (dependencies || !count));
  REQUIRE(!data && is_supported(given), CUDA_ERROR_NOT_SUPPORTED);
  if (given->type == CU_GRAPH_NODE_TYPE_GRAPH) TRY(append_copies(graph, given->graph.graph));
  const Kernel *kernel = given->type == CU_GRAPH_NODE_TYPE_KERNEL ? given->kernel.func : NULL;
  REQUIRE_VALID(kernel || given->type != CU_GRAPH_NODE_TYPE_KERNEL);
  size_t size = kernel ? kernel->parameters_size : 0;
  CUgraphNode node = calloc(1, sizeof *node + size);
  REQUIRE(node, CUDA_ERROR_OUT_OF_MEMORY);
  node->given = *given;
  node->parameters_size = size;
  if (kernel && copy_parameters(node->parameters, kernel, given->kernel.kernelParams, given->kernel.extra)) {
    free(node);
    return CUDA_ERROR_INVALID_VALUE;
  }
  append(graph, *added = node);
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue *value) {
  REQUIRE_VALID(node && value && node->given.type == CU_GRAPH_NODE_TYPE_KERNEL);
  CUlaunchAttribute attribute = {.id = id, .value = *value};
  bool cooperative = false;
  TRY(read_attributes(&attribute, 1, &cooperative));
  // An H100's driver refuses both of these too, though its streams take them.
  REQUIRE_VALID(!cooperative || !node->given.kernel.extra);
  REQUIRE_VALID(id != CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION);
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) node->cooperative = attribute;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *instantiated, CUgraph graph, unsigned long long flags) {
  TRY(context_ready());
  REQUIRE_VALID(instantiated && graph && !(flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY));
  CUgraphExec executable = calloc(1, sizeof *executable);
  REQUIRE(executable, CUDA_ERROR_OUT_OF_MEMORY);
  if (append_copies(&executable->graph, graph)) {
    cuGraphExecDestroy(executable);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *instantiated = executable;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  REQUIRE_VALID(executable);
  clear(&executable->graph);
  free(executable);
  return CUDA_SUCCESS;
}

static CUresult submit_kernel(CUgraphNode node, CUstream stream) {
  const CUDA_KERNEL_NODE_PARAMS_v3 *given = &node->given.kernel;
  void *extra[] = {(void *)LAUNCH_PARAM_BUFFER_POINTER, node->parameters, (void *)LAUNCH_PARAM_BUFFER_SIZE,
                   &node->parameters_size, (void *)LAUNCH_PARAM_END};
  CUlaunchConfig config = {
      given->gridDimX,  given->gridDimY,       given->gridDimZ, given->blockDimX,   given->blockDimY,
      given->blockDimZ, given->sharedMemBytes, stream,          &node->cooperative, 1};
  return cuLaunchKernelEx(&config, given->func, NULL, extra);
}

static CUresult submit_fill(const CUDA_MEMSET_NODE_PARAMS_v2 *fill, CUstream stream) {
  size_t pitch = fill->height > 1 ? fill->pitch : fill->width * fill->elementSize;
  if (fill->elementSize == 1)
    return cuMemsetD2D8Async(fill->dst, pitch, fill->value, fill->width, fill->height, stream);
  if (fill->elementSize == 2)
    return cuMemsetD2D16Async(fill->dst, pitch, fill->value, fill->width, fill->height, stream);
  REQUIRE_VALID(fill->elementSize == 4);
  return cuMemsetD2D32Async(fill->dst, pitch, fill->value, fill->width, fill->height, stream);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  TRY(stream_ready(stream));
  REQUIRE_VALID(executable);
  for (CUgraphNode node = executable->graph.first; node; node = node->next) {
    const CUDA_MEMCPY3D *copy = &node->given.memcpy.copyParams;
    if (node->given.type == CU_GRAPH_NODE_TYPE_KERNEL) TRY(submit_kernel(node, stream));
    if (node->given.type == CU_GRAPH_NODE_TYPE_MEMSET) TRY(submit_fill(&node->given.memset, stream));
    if (node->given.type == CU_GRAPH_NODE_TYPE_MEMCPY)
      TRY(cuMemcpyAsync(copy->dstDevice, copy->srcDevice, copy->WidthInBytes, stream));
  }
  return CUDA_SUCCESS;
}
