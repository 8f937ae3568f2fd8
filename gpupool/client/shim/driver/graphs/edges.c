// Dependencies between nodes. Whatever its data, an edge is served as one that waits for the whole node.
#include <stdlib.h>
#include <string.h>

#include "graph.h"

#define LAST_KERNEL_PORT 2

CUresult edges_append(Edges *edges, Edge edge) {
  if (edges->count == edges->capacity) {
    size_t capacity = 2 * edges->capacity + 1;
    Edge *items = reallocarray(edges->items, capacity, sizeof *items);
    if (!items) return CUDA_ERROR_OUT_OF_MEMORY;
    edges->items = items, edges->capacity = capacity;
  }
  edges->items[edges->count++] = edge;
  return CUDA_SUCCESS;
}

Edge *edges_find(const Edges *edges, const Node *node) {
  for (size_t i = 0; i < edges->count; i++)
    if (edges->items[i].node == node) return &edges->items[i];
  return NULL;
}

static void edges_remove(Edges *edges, const Node *node) {
  Edge *edge = edges_find(edges, node);
  memmove(edge, edge + 1, (edges->items + --edges->count - edge) * sizeof *edge);
}

static CUresult find_member(const Graph *graph, CUgraphNode handle, Node **node) {
  TRY(node_find(handle, node));
  return (*node)->graph == graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUgraphEdgeData data_at(const CUgraphEdgeData *data, size_t index) {
  return data ? data[index] : (CUgraphEdgeData){0};
}

CUresult edges_read(const Graph *graph, const CUgraphNode *handles, const CUgraphEdgeData *data, size_t count,
                    Edges *edges) {
  *edges = (Edges){0};
  CUresult result = count && !handles ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
  for (size_t i = 0; i < count && !result; i++) {
    Edge edge = {.data = data_at(data, i)};
    if ((result = find_member(graph, handles[i], &edge.node))) break;
    result = edges_find(edges, edge.node) ? CUDA_ERROR_INVALID_VALUE : edges_append(edges, edge);
  }
  if (result) free(edges->items);
  return result;
}

bool is_ordinary_edge(CUgraphEdgeData data) { return !memcmp(&data, &(CUgraphEdgeData){0}, sizeof data); }

static bool suits_kernels(CUgraphEdgeData data) {
  if (data.from_port > LAST_KERNEL_PORT || data.type > CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) return false;
  data.from_port = data.type = 0;
  return is_ordinary_edge(data);
}

CUresult node_link(Node *from, Node *to, CUgraphEdgeData data) {
  bool joins_kernels = from->task.type == CU_GRAPH_NODE_TYPE_KERNEL && to->task.type == from->task.type;
  if (!(joins_kernels ? suits_kernels(data) : is_ordinary_edge(data))) return CUDA_ERROR_INVALID_VALUE;
  TRY(edges_append(&to->dependencies, (Edge){from, data}));
  CUresult result = edges_append(&from->dependents, (Edge){to, data});
  if (result) to->dependencies.count--;
  return result;
}

void node_unlink(Node *from, Node *to) {
  edges_remove(&to->dependencies, from);
  edges_remove(&from->dependents, to);
}

static CUresult add_edge(Graph *graph, CUgraphNode from_handle, CUgraphNode to_handle, CUgraphEdgeData data) {
  Node *from, *to;
  TRY(find_member(graph, from_handle, &from));
  TRY(find_member(graph, to_handle, &to));
  return from == to || edges_find(&to->dependencies, from) ? CUDA_ERROR_INVALID_VALUE
                                                           : node_link(from, to, data);
}

static CUresult remove_edge(Graph *graph, CUgraphNode from_handle, CUgraphNode to_handle,
                            CUgraphEdgeData data) {
  Node *from, *to;
  TRY(find_member(graph, from_handle, &from));
  TRY(find_member(graph, to_handle, &to));
  const Edge *edge = edges_find(&to->dependencies, from);
  if (!edge || memcmp(&edge->data, &data, sizeof data)) return CUDA_ERROR_INVALID_VALUE;
  node_unlink(from, to);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *data, size_t count) {
  Graph *graph;
  TRY(graph_find(handle, &graph));
  if (count && (!from || !to)) return CUDA_ERROR_INVALID_VALUE;
  for (size_t i = 0; i < count; i++) {
    CUresult result = add_edge(graph, from[i], to[i], data_at(data, i));
    if (!result) continue;
    while (i--) remove_edge(graph, from[i], to[i], data_at(data, i));
    return result;
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphRemoveDependencies_v2(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                                      const CUgraphEdgeData *data, size_t count) {
  Graph *graph;
  TRY(graph_find(handle, &graph));
  if (count && (!from || !to)) return CUDA_ERROR_INVALID_VALUE;
  if (count && graph_has_memory_nodes(graph)) return CUDA_ERROR_NOT_SUPPORTED;
  for (size_t i = 0; i < count; i++) TRY(remove_edge(graph, from[i], to[i], data_at(data, i)));
  return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count) {
  return cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   size_t count) {
  return cuGraphRemoveDependencies_v2(graph, from, to, NULL, count);
}
