// Copy nodes. A row of bytes, with or without a variable at one end, is a box of height and depth one.
#include "runtime/box_copies.h"
#include "runtime/copies.h"

static int restate(const cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy) {
  TRY(bind_context());
  return given ? box_copy_for_driver(given, copy) : cudaErrorInvalidValue;
}

static cudaMemcpy3DParms row(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
  return (cudaMemcpy3DParms){.srcPtr = {(void *)from, size, size, 1},
                             .dstPtr = {to, size, size, 1},
                             .extent = {size, 1, 1},
                             .kind = kind};
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms *answer) {
  CUDA_MEMCPY3D copy;
  if (!answer) return report(cudaErrorInvalidValue);
  REQUIRE(bind_context());
  REQUIRE(cuGraphMemcpyNodeGetParams(node, &copy));
  return report(box_copy_for_runtime(&copy, answer));
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *dependencies, size_t count,
                                   const cudaMemcpy3DParms *given) {
  CUDA_MEMCPY3D copy;
  REQUIRE(restate(given, &copy));
  return report(cuGraphAddMemcpyNode(node, graph, dependencies, count, &copy, NULL));
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *dependencies, size_t count, void *to,
                                     const void *from, size_t size, cudaMemcpyKind kind) {
  cudaMemcpy3DParms box = row(to, from, size, kind);
  return cudaGraphAddMemcpyNode(node, graph, dependencies, count, &box);
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t *node, cudaGraph_t graph,
                                           const cudaGraphNode_t *dependencies, size_t count,
                                           const void *symbol, const void *from, size_t size, size_t offset,
                                           cudaMemcpyKind kind) {
  void *to;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyHostToDevice, &to));
  return cudaGraphAddMemcpyNode1D(node, graph, dependencies, count, to, from, size, kind);
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t *node, cudaGraph_t graph,
                                             const cudaGraphNode_t *dependencies, size_t count, void *to,
                                             const void *symbol, size_t size, size_t offset,
                                             cudaMemcpyKind kind) {
  void *from;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyDeviceToHost, &from));
  return cudaGraphAddMemcpyNode1D(node, graph, dependencies, count, to, from, size, kind);
}

cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node, const cudaMemcpy3DParms *given) {
  CUDA_MEMCPY3D copy;
  REQUIRE(restate(given, &copy));
  return report(cuGraphMemcpyNodeSetParams(node, &copy));
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void *to, const void *from, size_t size,
                                           cudaMemcpyKind kind) {
  cudaMemcpy3DParms box = row(to, from, size, kind);
  return cudaGraphMemcpyNodeSetParams(node, &box);
}

cudaError_t cudaGraphMemcpyNodeSetParamsToSymbol(cudaGraphNode_t node, const void *symbol, const void *from,
                                                 size_t size, size_t offset, cudaMemcpyKind kind) {
  void *to;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyHostToDevice, &to));
  return cudaGraphMemcpyNodeSetParams1D(node, to, from, size, kind);
}

cudaError_t cudaGraphMemcpyNodeSetParamsFromSymbol(cudaGraphNode_t node, void *to, const void *symbol,
                                                   size_t size, size_t offset, cudaMemcpyKind kind) {
  void *from;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyDeviceToHost, &from));
  return cudaGraphMemcpyNodeSetParams1D(node, to, from, size, kind);
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemcpy3DParms *given) {
  CUDA_MEMCPY3D copy;
  REQUIRE(restate(given, &copy));
  return report(cuGraphExecMemcpyNodeSetParams(executable, node, &copy, NULL));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node, void *to,
                                               const void *from, size_t size, cudaMemcpyKind kind) {
  cudaMemcpy3DParms box = row(to, from, size, kind);
  return cudaGraphExecMemcpyNodeSetParams(executable, node, &box);
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsToSymbol(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                     const void *symbol, const void *from, size_t size,
                                                     size_t offset, cudaMemcpyKind kind) {
  void *to;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyHostToDevice, &to));
  return cudaGraphExecMemcpyNodeSetParams1D(executable, node, to, from, size, kind);
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsFromSymbol(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                       void *to, const void *symbol, size_t size,
                                                       size_t offset, cudaMemcpyKind kind) {
  void *from;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyDeviceToHost, &from));
  return cudaGraphExecMemcpyNodeSetParams1D(executable, node, to, from, size, kind);
}
