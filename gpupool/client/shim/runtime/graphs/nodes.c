// The nodes whose parameters the two APIs lay out alike.
#include "runtime/runtime.h"

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                  const cudaGraphNode_t *dependencies, size_t count) {
  IN_CONTEXT(cuGraphAddEmptyNode(node, graph, dependencies, count));
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                 const cudaGraphNode_t *dependencies, size_t count,
                                 const cudaHostNodeParams *call) {
  IN_CONTEXT(cuGraphAddHostNode(node, graph, dependencies, count, (const CUDA_HOST_NODE_PARAMS *)call));
}

cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams *call) {
  IN_CONTEXT(cuGraphHostNodeGetParams(node, (CUDA_HOST_NODE_PARAMS *)call));
}

cudaError_t cudaGraphHostNodeSetParams(cudaGraphNode_t node, const cudaHostNodeParams *call) {
  IN_CONTEXT(cuGraphHostNodeSetParams(node, (const CUDA_HOST_NODE_PARAMS *)call));
}

cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                           const cudaHostNodeParams *call) {
  IN_CONTEXT(cuGraphExecHostNodeSetParams(executable, node, (const CUDA_HOST_NODE_PARAMS *)call));
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                   const cudaGraphNode_t *dependencies, size_t count,
                                   const cudaMemsetParams *fill) {
  IN_CONTEXT(
      cuGraphAddMemsetNode(node, graph, dependencies, count, (const CUDA_MEMSET_NODE_PARAMS *)fill, NULL));
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams *fill) {
  IN_CONTEXT(cuGraphMemsetNodeGetParams(node, (CUDA_MEMSET_NODE_PARAMS *)fill));
}

cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node, const cudaMemsetParams *fill) {
  IN_CONTEXT(cuGraphMemsetNodeSetParams(node, (const CUDA_MEMSET_NODE_PARAMS *)fill));
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemsetParams *fill) {
  IN_CONTEXT(cuGraphExecMemsetNodeSetParams(executable, node, (const CUDA_MEMSET_NODE_PARAMS *)fill, NULL));
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count, cudaGraph_t child) {
  IN_CONTEXT(cuGraphAddChildGraphNode(node, graph, dependencies, count, child));
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t *child) {
  IN_CONTEXT(cuGraphChildGraphNodeGetGraph(node, child));
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                 cudaGraph_t child) {
  IN_CONTEXT(cuGraphExecChildGraphNodeSetParams(executable, node, child));
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                        const cudaGraphNode_t *dependencies, size_t count,
                                        cudaEvent_t event) {
  IN_CONTEXT(cuGraphAddEventRecordNode(node, graph, dependencies, count, event));
}

cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t *event) {
  IN_CONTEXT(cuGraphEventRecordNodeGetEvent(node, event));
}

cudaError_t cudaGraphEventRecordNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event) {
  IN_CONTEXT(cuGraphEventRecordNodeSetEvent(node, event));
}

cudaError_t cudaGraphExecEventRecordNodeSetEvent(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                 cudaEvent_t event) {
  IN_CONTEXT(cuGraphExecEventRecordNodeSetEvent(executable, node, event));
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                      const cudaGraphNode_t *dependencies, size_t count, cudaEvent_t event) {
  IN_CONTEXT(cuGraphAddEventWaitNode(node, graph, dependencies, count, event));
}

cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t *event) {
  IN_CONTEXT(cuGraphEventWaitNodeGetEvent(node, event));
}

cudaError_t cudaGraphEventWaitNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event) {
  IN_CONTEXT(cuGraphEventWaitNodeSetEvent(node, event));
}

cudaError_t cudaGraphExecEventWaitNodeSetEvent(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               cudaEvent_t event) {
  IN_CONTEXT(cuGraphExecEventWaitNodeSetEvent(executable, node, event));
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *dependencies, size_t count,
                                     cudaMemAllocNodeParams *allocation) {
  IN_CONTEXT(
      cuGraphAddMemAllocNode(node, graph, dependencies, count, (CUDA_MEM_ALLOC_NODE_PARAMS *)allocation));
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node, cudaMemAllocNodeParams *allocation) {
  IN_CONTEXT(cuGraphMemAllocNodeGetParams(node, (CUDA_MEM_ALLOC_NODE_PARAMS *)allocation));
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                    const cudaGraphNode_t *dependencies, size_t count, void *address) {
  IN_CONTEXT(cuGraphAddMemFreeNode(node, graph, dependencies, count, (CUdeviceptr)address));
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void *address_out) {
  IN_CONTEXT(cuGraphMemFreeNodeGetParams(node, address_out));
}

cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID id,
                                            cudaLaunchAttributeValue *value) {
  IN_CONTEXT(cuGraphKernelNodeGetAttribute(node, (CUkernelNodeAttrID)id, (CUkernelNodeAttrValue *)value));
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID id,
                                            const cudaLaunchAttributeValue *value) {
  IN_CONTEXT(
      cuGraphKernelNodeSetAttribute(node, (CUkernelNodeAttrID)id, (const CUkernelNodeAttrValue *)value));
}

cudaError_t cudaGraphKernelNodeCopyAttributes(cudaGraphNode_t to, cudaGraphNode_t from) {
  IN_CONTEXT(cuGraphKernelNodeCopyAttributes(to, from));
}
