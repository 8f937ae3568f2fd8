// The calls that add or change one type of node, in terms of those for any type.
#include "graph.h"

// Each is a pointer to the general parameters, which is null where the given one is.
#define GENERAL(kind, ...) (&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_##kind, __VA_ARGS__})
#define COPY(copy, context) \
  (copy ? GENERAL(MEMCPY, .memcpy = {.copyCtx = context, .copyParams = *copy}) : NULL)
#define FILL(fill, context)                                                                               \
  (fill ? GENERAL(MEMSET, .memset = {fill->dst, fill->pitch, fill->value, fill->elementSize, fill->width, \
                                     fill->height, context})                                              \
        : NULL)
#define HOST(call) (call ? GENERAL(HOST, .host = {call->fn, call->userData}) : NULL)
#define CHILD(child) GENERAL(GRAPH, .graph = {child, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE})
#define RECORD(event) GENERAL(EVENT_RECORD, .eventRecord = {event})
#define WAIT(event) GENERAL(WAIT_EVENT, .eventWait = {event})

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                             size_t count) {
  return cuGraphAddNode(node, graph, dependencies, count, GENERAL(EMPTY));
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext context) {
  return cuGraphAddNode(node, graph, dependencies, count, COPY(copy, context));
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy) {
  return cuGraphNodeSetParams(node, COPY(copy, NULL));
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D *copy,
                                        CUcontext context) {
  return cuGraphExecNodeSetParams(executable, node, COPY(copy, context));
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
  return cuGraphAddNode(node, graph, dependencies, count, FILL(fill, context));
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill) {
  return cuGraphNodeSetParams(node, FILL(fill, NULL));
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
  return cuGraphExecNodeSetParams(executable, node, FILL(fill, context));
}

CUresult cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                            const CUDA_HOST_NODE_PARAMS *call) {
  return cuGraphAddNode(node, graph, dependencies, count, HOST(call));
}

CUresult cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS *call) {
  return cuGraphNodeSetParams(node, HOST(call));
}

CUresult cuGraphExecHostNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                      const CUDA_HOST_NODE_PARAMS *call) {
  return cuGraphExecNodeSetParams(executable, node, HOST(call));
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, CUgraph child) {
  return cuGraphAddNode(node, graph, dependencies, count, CHILD(child));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child) {
  return cuGraphExecNodeSetParams(executable, node, CHILD(child));
}

CUresult cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                   size_t count, CUevent event) {
  return cuGraphAddNode(node, graph, dependencies, count, RECORD(event));
}

CUresult cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
  return cuGraphNodeSetParams(node, RECORD(event));
}

CUresult cuGraphExecEventRecordNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent event) {
  return cuGraphExecNodeSetParams(executable, node, RECORD(event));
}

CUresult cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, CUevent event) {
  return cuGraphAddNode(node, graph, dependencies, count, WAIT(event));
}

CUresult cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
  return cuGraphNodeSetParams(node, WAIT(event));
}

CUresult cuGraphExecEventWaitNodeSetEvent(CUgraphExec executable, CUgraphNode node, CUevent event) {
  return cuGraphExecNodeSetParams(executable, node, WAIT(event));
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *given) {
  if (!given) return CUDA_ERROR_INVALID_VALUE;
  CUgraphNodeParams *general = GENERAL(
      MEM_ALLOC, .alloc = {given->poolProps, given->accessDescs, given->accessDescCount, given->bytesize, 0});
  TRY(cuGraphAddNode(node, graph, dependencies, count, general));
  given->dptr = general->alloc.dptr;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                               size_t count, CUdeviceptr address) {
  return cuGraphAddNode(node, graph, dependencies, count, GENERAL(MEM_FREE, .free = {address}));
}
