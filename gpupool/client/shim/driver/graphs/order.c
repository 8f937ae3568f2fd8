// Walks along a graph's edges. None recurses, since a captured graph can be a chain of any length.
#include <stdlib.h>

#include "graph.h"

typedef struct {
  enum { UNSEEN, OPEN, PLACED } state;
  size_t next_edge;
  Node *waiting;  // for this one to be placed
} Visit;

static bool place_all(const Graph *graph, Visit *visits, Node **order) {
  for (size_t i = 0; i < graph->count; i++)
    for (Node *node = visits[i].state == UNSEEN ? graph->nodes[i] : NULL; node;) {
      Visit *visit = &visits[node->index];
      visit->state = OPEN;
      if (visit->next_edge == node->dependencies.count) {
        visit->state = PLACED;
        *order++ = node;
        node = visit->waiting;
        continue;
      }
      Node *earlier = node->dependencies.items[visit->next_edge++].node;
      if (visits[earlier->index].state == OPEN) return false;
      if (visits[earlier->index].state == PLACED) continue;
      visits[earlier->index].waiting = node;
      node = earlier;
    }
  return true;
}

CUresult graph_sort(const Graph *graph, Node ***order) {
  Visit *visits = calloc(graph->count + 1, sizeof *visits);
  *order = calloc(graph->count + 1, sizeof **order);
  CUresult result = !visits || !*order                 ? CUDA_ERROR_OUT_OF_MEMORY
                    : place_all(graph, visits, *order) ? CUDA_SUCCESS
                                                       : CUDA_ERROR_INVALID_VALUE;
  free(visits);
  if (result) free(*order);
  return result;
}

bool *graph_mark_ancestors(const Graph *graph, const Edges *ends) {
  bool *marks = calloc(graph->count + 1, sizeof *marks);
  const Edges **pending = calloc(graph->count + 1, sizeof *pending);
  if (!marks || !pending) {
    free(marks);
    free(pending);
    return NULL;
  }
  pending[0] = ends;
  for (size_t count = 1; count;) {
    const Edges *edges = pending[--count];
    for (size_t i = 0; i < edges->count; i++) {
      Node *node = edges->items[i].node;
      if (!marks[node->index]) pending[count++] = &node->dependencies;
      marks[node->index] = true;
    }
  }
  free(pending);
  return marks;
}
