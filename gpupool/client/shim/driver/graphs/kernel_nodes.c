// Kernel nodes: their parameters, in both versions of the struct, and their attributes.
#include <stdlib.h>

#include "driver/launches.h"
#include "nodes.h"

// The first version of the struct is the start of the later ones.
#define GENERAL(given) restate(given, sizeof *given, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_KERNEL})

static CUgraphNodeParams *restate(const void *given, size_t size, CUgraphNodeParams *general) {
  if (!given) return NULL;
  memset(&general->kernel, 0, sizeof general->kernel);
  memcpy(&general->kernel, given, size);
  return general;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS_v1 *given) {
  return cuGraphAddNode(node, graph, dependencies, count, GENERAL(given));
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *given) {
  return cuGraphAddNode(node, graph, dependencies, count, GENERAL(given));
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *given) {
  return cuGraphNodeSetParams(node, GENERAL(given));
}

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *given) {
  return cuGraphNodeSetParams(node, GENERAL(given));
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1 *given) {
  return cuGraphExecNodeSetParams(executable, node, GENERAL(given));
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *given) {
  return cuGraphExecNodeSetParams(executable, node, GENERAL(given));
}

static CUresult read_back(CUgraphNode node, void *answer, size_t size) {
  Task *task;
  Function function;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_KERNEL, answer, &task));
  LaunchWork *launch = (LaunchWork *)task->work;
  TRY(function_resolve(launch->function, NULL, &function));
  const Kernel *kernel = function.kernel;
  void **arguments = reallocarray(task->arguments, kernel->parameter_count + 1, sizeof *arguments);
  if (!arguments) return CUDA_ERROR_OUT_OF_MEMORY;
  task->arguments = arguments;
  for (uint32_t i = 0; i < kernel->parameter_count; i++)
    arguments[i] = (char *)launch->parameters + kernel->parameters[i].offset;
  const unsigned *grid = launch->shape.grid, *block = launch->shape.block;
  CUDA_KERNEL_NODE_PARAMS all = {launch->function, grid[0],
                                 grid[1],          grid[2],
                                 block[0],         block[1],
                                 block[2],         launch->shape.shared_bytes,
                                 arguments,        .ctx = task->context->handle};
  memcpy(answer, &all, size);
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *answer) {
  return read_back(node, answer, sizeof *answer);
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *answer) {
  return read_back(node, answer, sizeof *answer);
}

static CUresult find_launch(CUgraphNode node, const void *parameters, LaunchWork **launch) {
  Task *task;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_KERNEL, parameters, &task));
  *launch = (LaunchWork *)task->work;
  return CUDA_SUCCESS;
}

static CUresult adopt_options(LaunchWork *launch, const LaunchOptions *options) {
  Function function;
  TRY(function_resolve(launch->function, NULL, &function));
  TRY(launch_check(&function, &launch->shape, options));
  launch->options = *options;
  return CUDA_SUCCESS;
}

// Between nodes, it is an edge that lets kernels overlap.
static bool is_for_streams(CUkernelNodeAttrID id) {
  return id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       CUkernelNodeAttrValue *value) {
  LaunchWork *launch;
  TRY(find_launch(node, value, &launch));
  if (is_for_streams(id) ||
      (!option_place(id).size && id != CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE))
    return CUDA_ERROR_INVALID_VALUE;
  *value = option_value(&launch->options, id);
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue *value) {
  LaunchWork *launch;
  TRY(find_launch(node, value, &launch));
  LaunchOptions options = launch->options;
  TRY(is_for_streams(id) ? CUDA_ERROR_INVALID_VALUE : option_set(&options, id, value));
  return adopt_options(launch, &options);
}

CUresult cuGraphKernelNodeCopyAttributes(CUgraphNode to_node, CUgraphNode from_node) {
  LaunchWork *to, *from;
  TRY(find_launch(to_node, from_node, &to));
  TRY(find_launch(from_node, to_node, &from));
  return adopt_options(to, &from->options);
}
