// The calls on graphs in which the two APIs differ only by name. They share their handles and their numbers.
#include "runtime/runtime.h"

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) { IN_CONTEXT(cuGraphCreate(graph, flags)); }

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { IN_CONTEXT(cuGraphDestroy(graph)); }

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) { IN_CONTEXT(cuGraphClone(clone, graph)); }

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t *node, cudaGraphNode_t original, cudaGraph_t clone) {
  IN_CONTEXT(cuGraphNodeFindInClone(node, original, clone));
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) { IN_CONTEXT(cuGraphDestroyNode(node)); }

cudaError_t cudaGraphDebugDotPrint(cudaGraph_t graph, const char *path, unsigned flags) {
  IN_CONTEXT(cuGraphDebugDotPrint(graph, path, flags));
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
  IN_CONTEXT(cuGraphGetNodes(graph, nodes, count));
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
  IN_CONTEXT(cuGraphGetRootNodes(graph, nodes, count));
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to,
                              cudaGraphEdgeData *data, size_t *count) {
  IN_CONTEXT(cuGraphGetEdges_v2(graph, from, to, (CUgraphEdgeData *)data, count));
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                         cudaGraphEdgeData *data, size_t *count) {
  IN_CONTEXT(cuGraphNodeGetDependencies_v2(node, nodes, (CUgraphEdgeData *)data, count));
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                           cudaGraphEdgeData *data, size_t *count) {
  IN_CONTEXT(cuGraphNodeGetDependentNodes_v2(node, nodes, (CUgraphEdgeData *)data, count));
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to, const cudaGraphEdgeData *data, size_t count) {
  IN_CONTEXT(cuGraphAddDependencies_v2(graph, from, to, (const CUgraphEdgeData *)data, count));
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                        const cudaGraphNode_t *to, const cudaGraphEdgeData *data,
                                        size_t count) {
  IN_CONTEXT(cuGraphRemoveDependencies_v2(graph, from, to, (const CUgraphEdgeData *)data, count));
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType *type) {
  IN_CONTEXT(cuGraphNodeGetType(node, (CUgraphNodeType *)type));
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  IN_CONTEXT(cuGraphInstantiateWithFlags(executable, graph, flags));
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t *executable, cudaGraph_t graph,
                                           cudaGraphInstantiateParams *given) {
  IN_CONTEXT(cuGraphInstantiateWithParams(executable, graph, (CUDA_GRAPH_INSTANTIATE_PARAMS *)given));
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long *flags) {
  IN_CONTEXT(cuGraphExecGetFlags(executable, (cuuint64_t *)flags));
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *verdict) {
  IN_CONTEXT(cuGraphExecUpdate_v2(executable, graph, (CUgraphExecUpdateResultInfo *)verdict));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { IN_CONTEXT(cuGraphExecDestroy(executable)); }

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned is_enabled) {
  IN_CONTEXT(cuGraphNodeSetEnabled(executable, node, is_enabled));
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned *is_enabled) {
  IN_CONTEXT(cuGraphNodeGetEnabled(executable, node, is_enabled));
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  IN_CONTEXT(cuGraphUpload(executable, stream));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  IN_CONTEXT(cuGraphLaunch(executable, stream));
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t *object, void *resource, cudaHostFn_t destroy,
                                 unsigned count, unsigned flags) {
  IN_CONTEXT(cuUserObjectCreate(object, resource, destroy, count, flags));
}

cudaError_t cudaUserObjectRetain(cudaUserObject_t object, unsigned count) {
  IN_CONTEXT(cuUserObjectRetain(object, count));
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  IN_CONTEXT(cuUserObjectRelease(object, count));
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags) {
  IN_CONTEXT(cuGraphRetainUserObject(graph, object, count, flags));
}

cudaError_t cudaGraphReleaseUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count) {
  IN_CONTEXT(cuGraphReleaseUserObject(graph, object, count));
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute, void *value) {
  IN_CONTEXT(cuDeviceGetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value));
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute, void *value) {
  IN_CONTEXT(cuDeviceSetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value));
}

cudaError_t cudaDeviceGraphMemTrim(int device) { IN_CONTEXT(cuDeviceGraphMemTrim(device)); }

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}
