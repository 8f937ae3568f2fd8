// An executable graph: a private clone of the program's, and an order in which its nodes can run.
#pragma once
#include "finish.h"
#include "graph.h"

typedef struct {
  CUgraphExec handle;
  uint64_t flags;
  pthread_mutex_t lock;  // makes each launch and each update one step
  Graph *graph;
  Node **steps;  // with children's nodes in place of the children
  size_t step_count;
  Finish *finish;  // of its latest launch
} Executable;

static inline CUresult executable_find(CUgraphExec handle, Executable **executable) {
  TRY(loose_handle_find(handle, KIND_GRAPH_EXEC, (void **)executable));
  return *executable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
