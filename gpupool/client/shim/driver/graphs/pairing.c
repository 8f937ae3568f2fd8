#include "pairing.h"

#include <stdlib.h>

#include "driver/copies.h"
#include "driver/launches.h"

#define OUTCOME(name) CU_GRAPH_EXEC_UPDATE_##name
typedef CUgraphExecUpdateResultInfo Verdict;

static CUgraphExecUpdateResult compare_kernels(const Task *own, const Task *given, uint64_t flags) {
  const LaunchOptions *before = &((LaunchWork *)own->work)->options,
                      *after = &((LaunchWork *)given->work)->options;
  if (own->context != given->context) return OUTCOME(ERROR_UNSUPPORTED_FUNCTION_CHANGE);
  if (!before->cooperative != !after->cooperative ||
      (flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY && before->priority != after->priority))
    return OUTCOME(ERROR_ATTRIBUTES_CHANGED);
  return OUTCOME(SUCCESS);
}

// Unified addresses are told apart by what they lead to.
static CUmemorytype plain_type(CUmemorytype type, CUdeviceptr address) {
  if (type != CU_MEMORYTYPE_UNIFIED) return type;
  return is_host_memory(address) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

static bool copies_agree(const CUDA_MEMCPY3D *own, const CUDA_MEMCPY3D *given) {
  return plain_type(own->srcMemoryType, own->srcDevice) ==
             plain_type(given->srcMemoryType, given->srcDevice) &&
         plain_type(own->dstMemoryType, own->dstDevice) == plain_type(given->dstMemoryType, given->dstDevice);
}

static bool fills_agree(const CUDA_MEMSET_NODE_PARAMS *own, const CUDA_MEMSET_NODE_PARAMS *given) {
  return own->height == given->height &&
         (own->height == 1 || (own->width == given->width && own->pitch == given->pitch &&
                               own->elementSize == given->elementSize));
}

CUgraphExecUpdateResult task_compare(const Task *own, const Task *given, uint64_t flags) {
  if (own->type != given->type) return OUTCOME(ERROR_NODE_TYPE_CHANGED);
  if (own->type == CU_GRAPH_NODE_TYPE_KERNEL) return compare_kernels(own, given, flags);
  bool agree = own->type == CU_GRAPH_NODE_TYPE_MEMCPY ? copies_agree(own->copy, given->copy)
               : own->type == CU_GRAPH_NODE_TYPE_MEMSET
                   ? fills_agree(&((FillWork *)own->work)->fill, &((FillWork *)given->work)->fill)
                   : true;
  return agree ? OUTCOME(SUCCESS) : OUTCOME(ERROR_PARAMETERS_CHANGED);
}

typedef struct {
  Node **paired;  // own nodes, in the order in which they got a partner
  size_t count, followed;
  bool *is_taken;  // for each given node
} Pairs;

static bool pair(Pairs *pairs, Node *own, const Node *given) {
  if (own->partner || pairs->is_taken[given->index]) return own->partner == given;
  own->partner = given;
  pairs->is_taken[given->index] = true;
  pairs->paired[pairs->count++] = own;
  return true;
}

static Verdict topology_changed(const Node *node, const Node *dependency) {
  return (Verdict){OUTCOME(ERROR_TOPOLOGY_CHANGED), node ? node->handle : NULL,
                   dependency ? dependency->handle : NULL};
}

static Verdict pair_ancestors(Pairs *pairs) {
  for (; pairs->followed < pairs->count; pairs->followed++) {
    const Node *own = pairs->paired[pairs->followed], *partner = own->partner;
    const Edges *before = &own->dependencies, *after = &partner->dependencies;
    if (before->count != after->count) return topology_changed(partner, NULL);
    for (size_t edge = 0; edge < after->count; edge++)
      if (!pair(pairs, before->items[edge].node, after->items[edge].node))
        return topology_changed(partner, after->items[edge].node);
  }
  return (Verdict){0};
}

// Last nodes are paired in the order in which they were made, and the rest in the order of their edges.
static Verdict pair_nodes(Pairs *pairs, Graph *own, const Graph *given) {
  for (size_t i = 0, next = 0; i < given->count; i++) {
    if (given->nodes[i]->dependents.count) continue;
    while (next < own->count && own->nodes[next]->dependents.count) next++;
    if (next == own->count) return topology_changed(given->nodes[i], NULL);
    pair(pairs, own->nodes[next++], given->nodes[i]);
    Verdict verdict = pair_ancestors(pairs);
    if (verdict.result) return verdict;
  }
  return pairs->count == own->count ? (Verdict){0} : topology_changed(NULL, NULL);
}

static Verdict compare_partners(Node *node, uint64_t flags) {
  const Task *own = &node->task, *given = &node->partner->task;
  if (own->type == CU_GRAPH_NODE_TYPE_GRAPH && given->type == own->type)
    return graph_pair(own->child, given->child, flags);
  CUgraphExecUpdateResult result = task_compare(own, given, flags);
  return (Verdict){result, result ? node->partner->handle : NULL, NULL};
}

Verdict graph_pair(Graph *own, const Graph *given, uint64_t flags) {
  if (own->count != given->count) return topology_changed(NULL, NULL);
  for (size_t i = 0; i < own->count; i++) own->nodes[i]->partner = NULL;
  Pairs pairs = {.paired = calloc(own->count + 1, sizeof(Node *)),
                 .is_taken = calloc(own->count + 1, sizeof(bool))};
  Verdict verdict =
      pairs.paired && pairs.is_taken ? pair_nodes(&pairs, own, given) : (Verdict){.result = OUTCOME(ERROR)};
  free(pairs.paired);
  free(pairs.is_taken);
  for (size_t i = 0; i < own->count && !verdict.result; i++) verdict = compare_partners(own->nodes[i], flags);
  return verdict;
}
