// Graphs exist in the shim alone, so a move has nothing to carry, even in the middle of a capture.
// As in CUDA, it is for the program to keep two threads from using one graph at once.
#pragma once
#include "task.h"
#include "user_objects.h"

typedef struct Node Node;

typedef struct {
  Node *node;
  CUgraphEdgeData data;
} Edge;

typedef struct {
  Edge *items;
  size_t count, capacity;
} Edges;

struct Node {
  CUgraphNode handle;    // null in an executable graph
  CUgraphNode original;  // that it was cloned from
  Graph *graph;
  size_t index;  // among the graph's nodes
  Edges dependencies, dependents;
  Task task;
  bool is_disabled;
  const Node *partner;  // during an update
};

struct Graph {
  CUgraph handle;  // null in an executable graph
  Node **nodes;    // oldest first
  size_t count, capacity;
  bool is_child;
  unsigned captures;     // that are adding to it
  CUgraphExec instance;  // the latest
  References *references;
};

// For graphs, nodes and the like, which belong to no context. The object is freed with its handle.
CUresult loose_handle_create(Kind kind, void *object, void **handle);
CUresult loose_handle_find(const void *handle, Kind kind, void **object);
// Without a handle, it just frees the object.
void loose_handle_release(const void *handle, Kind kind, void *object);

static inline CUresult graph_find(CUgraph handle, Graph **graph) {
  return loose_handle_find(handle, KIND_GRAPH, (void **)graph);
}

static inline CUresult node_find(CUgraphNode handle, Node **node) {
  return loose_handle_find(handle, KIND_GRAPH_NODE, (void **)node);
}

static inline bool is_memory_node(CUgraphNodeType type) {
  return type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE;
}

CUresult graph_create(bool visible, Graph **graph);
CUresult graph_clone(const Graph *original, bool visible, Graph **clone);
void graph_free(Graph *graph);
bool graph_has_memory_nodes(const Graph *graph);
// Its own and its children's, to be dropped by the caller.
References *graph_take_references(Graph *graph);
// Takes over the task, also when it fails.
CUresult graph_add(Graph *graph, const Edges *dependencies, Task *task, Node **node);
// The copy of `original`, in a clone of its graph or in a child there. Null if there is none.
Node *graph_find_copy(const Graph *clone, const Node *original);

// edges.c
CUresult edges_append(Edges *edges, Edge edge);
Edge *edges_find(const Edges *edges, const Node *node);
// The program's list of a graph's nodes, to be freed. `data` may be null.
CUresult edges_read(const Graph *graph, const CUgraphNode *handles, const CUgraphEdgeData *data, size_t count,
                    Edges *edges);
bool is_ordinary_edge(CUgraphEdgeData data);
CUresult node_link(Node *from, Node *to, CUgraphEdgeData data);
void node_unlink(Node *from, Node *to);

// order.c. Both results are to be freed.
// Each node after its dependencies, and otherwise oldest first. Fails if they form a cycle.
CUresult graph_sort(const Graph *graph, Node ***order);
// For each node, whether it is one of `ends` or comes before one. Null without memory.
bool *graph_mark_ancestors(const Graph *graph, const Edges *ends);
