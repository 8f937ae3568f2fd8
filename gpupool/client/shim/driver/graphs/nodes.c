// Adding nodes of any type, and reading their parameters back.
#include "nodes.h"

#include <stdlib.h>

#include "driver/copies.h"
#include "driver/visible.h"
#include "memory.h"
#include "private.h"

static CUresult describe_allocation(Graph *graph, const Edges *dependencies,
                                    CUDA_MEM_ALLOC_NODE_PARAMS_v2 *given, Task *task) {
  const CUmemPoolProps *pool = &given->poolProps;
  Context *context;
  Vgpu *vgpu;
  TRY(context_current(&context));
  if (pool->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      pool->location.type != CU_MEM_LOCATION_TYPE_DEVICE || vgpu_find(pool->location.id, &vgpu) ||
      (given->accessDescCount && !given->accessDescs))
    return CUDA_ERROR_INVALID_VALUE;
  if (pool->handleTypes) return CUDA_ERROR_NOT_SUPPORTED;
  for (size_t i = 0; i < given->accessDescCount; i++)
    if (given->accessDescs[i].location.id != pool->location.id)
      return NOT_SERVED("an allocation node whose memory other devices can reach");
  if (vgpu != context->vgpu) return NOT_SERVED("an allocation node for another device than the current one");
  TRY(task_allocate(graph, dependencies, context, given->bytesize, task));
  given->dptr = graph_memory_address(task->memory);
  return CUDA_SUCCESS;
}

static CUresult add_node(Graph *graph, const Edges *dependencies, CUgraphNodeParams *given,
                         CUgraphNode *handle) {
  Task task;
  Node *node;
  if (given->type == CU_GRAPH_NODE_TYPE_GRAPH && given->graph.graph == graph->handle)
    return CUDA_ERROR_INVALID_VALUE;
  TRY(given->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC
          ? describe_allocation(graph, dependencies, &given->alloc, &task)
      : given->type == CU_GRAPH_NODE_TYPE_MEM_FREE ? task_free_memory(graph, given->free.dptr, &task)
                                                   : task_describe(given, NULL, &task));
  TRY(graph_add(graph, dependencies, &task, &node));
  *handle = node->handle;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph handle, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *given) {
  Graph *graph;
  Edges edges;
  TRY(graph_find(handle, &graph));
  if (!node || !given) return CUDA_ERROR_INVALID_VALUE;
  TRY(edges_read(graph, dependencies, data, count, &edges));
  CUresult result = add_node(graph, &edges, given, node);
  free(edges.items);
  return result;
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                        CUgraphNodeParams *given) {
  return cuGraphAddNode_v2(node, graph, dependencies, NULL, count, given);
}

CUresult cuGraphNodeSetParams(CUgraphNode handle, CUgraphNodeParams *given) {
  Node *node;
  Task task;
  TRY(node_find(handle, &node));
  if (is_memory_node(node->task.type)) return CUDA_ERROR_NOT_SUPPORTED;
  if (given && given->type == CU_GRAPH_NODE_TYPE_GRAPH && given->graph.graph == node->graph->handle)
    return CUDA_ERROR_INVALID_VALUE;
  TRY(task_describe(given, &node->task, &task));
  task_replace(&node->task, &task);
  return CUDA_SUCCESS;
}

CUresult task_find(CUgraphNode handle, CUgraphNodeType type, const void *parameters, Task **task) {
  Node *node;
  TRY(node_find(handle, &node));
  *task = &node->task;
  return parameters && node->task.type == type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D *copy) {
  Task *task;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_MEMCPY, copy, &task));
  *copy = *task->copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS *fill) {
  Task *task;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_MEMSET, fill, &task));
  *fill = ((FillWork *)task->work)->fill;
  return CUDA_SUCCESS;
}

CUresult cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS *host) {
  Task *task;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_HOST, host, &task));
  const HostWork *work = (HostWork *)task->work;
  *host = (CUDA_HOST_NODE_PARAMS){work->function, work->argument};
  return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child) {
  Task *task;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_GRAPH, child, &task));
  *child = task->child->handle;
  return CUDA_SUCCESS;
}

static CUresult get_event(CUgraphNode node, CUgraphNodeType type, CUevent *event) {
  Task *task;
  TRY(task_find(node, type, event, &task));
  *event = task->event;
  return CUDA_SUCCESS;
}

CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent *event) {
  return get_event(node, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event);
}

CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent *event) {
  return get_event(node, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event);
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *allocation) {
  Task *task;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC, allocation, &task));
  *allocation = (CUDA_MEM_ALLOC_NODE_PARAMS){
      .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                    .location = {CU_MEM_LOCATION_TYPE_DEVICE, device_ordinal(task->context->vgpu)}},
      .bytesize = task->size,
      .dptr = graph_memory_address(task->memory),
  };
  return CUDA_SUCCESS;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address) {
  Task *task;
  TRY(task_find(node, CU_GRAPH_NODE_TYPE_MEM_FREE, address, &task));
  *address = graph_memory_address(task->memory);
  return CUDA_SUCCESS;
}
