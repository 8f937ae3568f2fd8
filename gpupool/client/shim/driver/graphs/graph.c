#include "graph.h"

#include <stdlib.h>
#include <string.h>

#include "core/session.h"

static Context nowhere;

CUresult loose_handle_create(Kind kind, void *object, void **handle) {
  ObjectId id;
  TRY(handle_create(kind, &nowhere, 0, &id));
  handle_entry(id)->detail = object;
  *handle = handle_of(id);
  return CUDA_SUCCESS;
}

CUresult loose_handle_find(const void *handle, Kind kind, void **object) {
  Context *context = &nowhere;
  ObjectId id;
  CUresult result = handle_find(handle, kind, &context, &id);
  if (result) return result == CUDA_ERROR_INVALID_HANDLE ? CUDA_ERROR_INVALID_VALUE : result;
  *object = handle_entry(id)->detail;
  return CUDA_SUCCESS;
}

void loose_handle_release(const void *handle, Kind kind, void *object) {
  Context *context = &nowhere;
  ObjectId id;
  if (!handle)
    free(object);
  else if (!handle_find(handle, kind, &context, &id))
    handle_release(id);
}

CUresult graph_create(bool visible, Graph **created) {
  Graph *graph = calloc(1, sizeof *graph);
  if (!graph || (visible && loose_handle_create(KIND_GRAPH, graph, (void **)&graph->handle))) {
    free(graph);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *created = graph;
  return CUDA_SUCCESS;
}

static void free_node(Node *node) {
  task_free(&node->task);
  free(node->dependencies.items);
  free(node->dependents.items);
  loose_handle_release(node->handle, KIND_GRAPH_NODE, node);
}

void graph_free(Graph *graph) {
  for (size_t i = 0; i < graph->count; i++) free_node(graph->nodes[i]);
  free(graph->nodes);
  references_drop(graph->references);
  loose_handle_release(graph->handle, KIND_GRAPH, graph);
}

static void remove_node(Node *node) {
  Graph *graph = node->graph;
  while (node->dependencies.count) node_unlink(node->dependencies.items[0].node, node);
  while (node->dependents.count) node_unlink(node, node->dependents.items[0].node);
  graph->count--;
  for (size_t i = node->index; i < graph->count; i++) (graph->nodes[i] = graph->nodes[i + 1])->index = i;
  free_node(node);
}

static bool make_room(Graph *graph) {
  if (graph->count < graph->capacity) return true;
  size_t capacity = 2 * graph->capacity + 8;
  Node **nodes = reallocarray(graph->nodes, capacity, sizeof *nodes);
  if (nodes) graph->nodes = nodes, graph->capacity = capacity;
  return nodes;
}

CUresult graph_add(Graph *graph, const Edges *dependencies, Task *task, Node **added) {
  Node *node = make_room(graph) ? calloc(1, sizeof *node) : NULL;
  if (!node || (graph->handle && loose_handle_create(KIND_GRAPH_NODE, node, (void **)&node->handle))) {
    free(node);
    task_free(task);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  node->graph = graph;
  node->task = *task;
  graph->nodes[node->index = graph->count++] = node;
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < dependencies->count && !result; i++)
    result = node_link(dependencies->items[i].node, node, dependencies->items[i].data);
  if (result)
    remove_node(node);
  else
    *added = node;
  return result;
}

static CUresult fill_clone(const Graph *original, Graph *clone) {
  for (size_t i = 0; i < original->count; i++) {
    Task task;
    Node *node;
    TRY(task_copy(&original->nodes[i]->task, clone->handle, &task));
    TRY(graph_add(clone, &(Edges){0}, &task, &node));
    node->original = original->nodes[i]->handle;
  }
  for (size_t i = 0; i < original->count; i++) {
    const Edges *edges = &original->nodes[i]->dependencies;
    for (const Edge *edge = edges->items; edge < edges->items + edges->count; edge++)
      TRY(node_link(clone->nodes[edge->node->index], clone->nodes[i], edge->data));
  }
  return references_copy(original->references, &clone->references);
}

CUresult graph_clone(const Graph *original, bool visible, Graph **cloned) {
  Graph *clone;
  TRY(graph_create(visible, &clone));
  CUresult result = fill_clone(original, clone);
  if (result)
    graph_free(clone);
  else
    *cloned = clone;
  return result;
}

bool graph_has_memory_nodes(const Graph *graph) {
  for (size_t i = 0; i < graph->count; i++) {
    const Task *task = &graph->nodes[i]->task;
    if (task->type == CU_GRAPH_NODE_TYPE_GRAPH ? graph_has_memory_nodes(task->child)
                                               : is_memory_node(task->type))
      return true;
  }
  return false;
}

References *graph_take_references(Graph *graph) {
  References *all = graph->references;
  graph->references = NULL;
  for (size_t i = 0; i < graph->count; i++)
    if (graph->nodes[i]->task.type == CU_GRAPH_NODE_TYPE_GRAPH)
      all = references_join(graph_take_references(graph->nodes[i]->task.child), all);
  return all;
}

Node *graph_find_copy(const Graph *clone, const Node *original) {
  if (original->index < clone->count && clone->nodes[original->index]->original == original->handle)
    return clone->nodes[original->index];
  for (size_t i = 0; i < clone->count; i++) {
    Node *node = clone->nodes[i];
    if (node->original == original->handle) return node;
    if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH && (node = graph_find_copy(node->task.child, original)))
      return node;
  }
  return NULL;
}

CUresult cuGraphCreate(CUgraph *handle, unsigned flags) {
  Graph *graph;
  TRY(session_check());
  if (!handle || flags) return CUDA_ERROR_INVALID_VALUE;
  TRY(graph_create(true, &graph));
  *handle = graph->handle;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle) {
  Graph *graph;
  TRY(graph_find(handle, &graph));
  if (graph->is_child) return CUDA_ERROR_INVALID_VALUE;
  if (graph->captures) return CUDA_ERROR_ILLEGAL_STATE;
  graph_free(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *handle, CUgraph original) {
  Graph *graph;
  TRY(graph_find(original, &graph));
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  if (graph_has_memory_nodes(graph)) return CUDA_ERROR_NOT_SUPPORTED;
  TRY(graph_clone(graph, true, &graph));
  *handle = graph->handle;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *handle, CUgraphNode original, CUgraph clone) {
  Graph *graph;
  Node *node;
  TRY(graph_find(clone, &graph));
  TRY(node_find(original, &node));
  if (!handle || !(node = graph_find_copy(graph, node))) return CUDA_ERROR_INVALID_VALUE;
  *handle = node->handle;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroyNode(CUgraphNode handle) {
  Node *node;
  TRY(node_find(handle, &node));
  if (graph_has_memory_nodes(node->graph)) return CUDA_ERROR_NOT_SUPPORTED;
  if (node->graph->captures) return CUDA_ERROR_ILLEGAL_STATE;
  remove_node(node);
  return CUDA_SUCCESS;
}
