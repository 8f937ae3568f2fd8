// Lists of a graph's nodes and edges.
#include "graph.h"

// The program's arrays. Without any, it asks only how many entries there are.
typedef struct {
  CUgraphNode *nodes, *dependents;
  CUgraphEdgeData *data;
  size_t *count;  // first how many fit
  size_t found;
  bool is_lossy;
} Listing;

static CUresult listing_check(const Listing *listing) {
  bool is_valid = listing->count && (listing->nodes ? *listing->count : !listing->data);
  return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void listing_add(Listing *listing, CUgraphNode node, CUgraphNode dependent, CUgraphEdgeData data) {
  size_t index = listing->found++;
  if (!listing->nodes || index >= *listing->count) return;
  listing->nodes[index] = node;
  if (listing->dependents) listing->dependents[index] = dependent;
  if (listing->data) listing->data[index] = data;
  listing->is_lossy |= !listing->data && !is_ordinary_edge(data);
}

static CUresult listing_end(Listing *listing) {
  size_t found = listing->found;
  while (listing->nodes && listing->found < *listing->count)
    listing_add(listing, NULL, NULL, (CUgraphEdgeData){0});
  if (!listing->nodes || found < *listing->count) *listing->count = found;
  return listing->is_lossy ? CUDA_ERROR_LOSSY_QUERY : CUDA_SUCCESS;
}

static CUresult list_nodes(CUgraph handle, bool only_roots, Listing listing) {
  Graph *graph;
  TRY(graph_find(handle, &graph));
  TRY(listing_check(&listing));
  for (size_t i = 0; i < graph->count; i++)
    if (!only_roots || !graph->nodes[i]->dependencies.count)
      listing_add(&listing, graph->nodes[i]->handle, NULL, (CUgraphEdgeData){0});
  return listing_end(&listing);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  return list_nodes(graph, false, (Listing){.nodes = nodes, .count = count});
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  return list_nodes(graph, true, (Listing){.nodes = nodes, .count = count});
}

static void list_edges(Listing *listing, const Edges *edges, CUgraphNode dependent) {
  for (size_t i = 0; i < edges->count; i++)
    listing_add(listing, edges->items[i].node->handle, dependent, edges->items[i].data);
}

CUresult cuGraphGetEdges_v2(CUgraph handle, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                            size_t *count) {
  Graph *graph;
  Listing listing = {.nodes = from, .dependents = to, .data = data, .count = count};
  TRY(graph_find(handle, &graph));
  TRY(!from == !to ? listing_check(&listing) : CUDA_ERROR_INVALID_VALUE);
  for (size_t i = 0; i < graph->count; i++)
    list_edges(&listing, &graph->nodes[i]->dependencies, graph->nodes[i]->handle);
  return listing_end(&listing);
}

static CUresult list_neighbours(CUgraphNode handle, bool earlier, Listing listing) {
  Node *node;
  TRY(node_find(handle, &node));
  TRY(listing_check(&listing));
  list_edges(&listing, earlier ? &node->dependencies : &node->dependents, NULL);
  return listing_end(&listing);
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
                                       size_t *count) {
  return list_neighbours(node, true, (Listing){.nodes = nodes, .data = data, .count = count});
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *data,
                                         size_t *count) {
  return list_neighbours(node, false, (Listing){.nodes = nodes, .data = data, .count = count});
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count) {
  return cuGraphGetEdges_v2(graph, from, to, NULL, count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count) {
  return cuGraphNodeGetDependencies_v2(node, nodes, NULL, count);
}

CUresult cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, size_t *count) {
  return cuGraphNodeGetDependentNodes_v2(node, nodes, NULL, count);
}

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type) {
  Node *node;
  TRY(node_find(handle, &node));
  if (!type) return CUDA_ERROR_INVALID_VALUE;
  *type = node->task.type;
  return CUDA_SUCCESS;
}
