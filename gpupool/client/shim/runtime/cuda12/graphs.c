// CUDA 12's calls about graphs, which had no data on edges.
#include "cudart_12_abi.h"
#include "runtime/runtime.h"

cudaError_t cuda12_cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                    const cudaGraphNode_t *dependencies, size_t count,
                                    cudaGraphNodeParams *given) {
  return cudaGraphAddNode(node, graph, dependencies, NULL, count, given);
}

cudaError_t cuda12_cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                            const cudaGraphNode_t *to, size_t count) {
  return cudaGraphAddDependencies(graph, from, to, NULL, count);
}

cudaError_t cuda12_cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                               const cudaGraphNode_t *to, size_t count) {
  return cudaGraphRemoveDependencies(graph, from, to, NULL, count);
}

cudaError_t cuda12_cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to,
                                     size_t *count) {
  return cudaGraphGetEdges(graph, from, to, NULL, count);
}

cudaError_t cuda12_cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *nodes, size_t *count) {
  return cudaGraphNodeGetDependencies(node, nodes, NULL, count);
}

cudaError_t cuda12_cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                                  size_t *count) {
  return cudaGraphNodeGetDependentNodes(node, nodes, NULL, count);
}

cudaError_t cuda12_cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus *status,
                                            unsigned long long *number) {
  return cudaStreamGetCaptureInfo(stream, status, number, NULL, NULL, NULL, NULL);
}

cudaError_t cuda12_cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus *status,
                                               unsigned long long *number, cudaGraph_t *graph,
                                               const cudaGraphNode_t **nodes, size_t *count) {
  return cudaStreamGetCaptureInfo(stream, status, number, graph, nodes, NULL, count);
}

cudaError_t cuda12_cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t *nodes,
                                                       size_t count, unsigned flags) {
  return cudaStreamUpdateCaptureDependencies(stream, nodes, NULL, count, flags);
}
