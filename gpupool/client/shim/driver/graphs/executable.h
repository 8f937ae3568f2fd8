// An executable graph: a private clone of the program's, and an order in which its nodes can run.
#pragma once
#include "finish.h"
#include "graph.h"
#include "plan.h"

typedef struct {
  CUgraphExec handle;
  uint64_t flags;
  pthread_mutex_t lock;  // makes each launch and each update one step
  Graph *graph;
  Node **steps;  // with children's nodes in place of the children
  size_t step_count;
  Finish *finish;     // of its latest launch
  Plan *plan;         // if it has one, for its nodes as they are now
  uint64_t launches;  // since it was last changed
  uint64_t patience;  // how many of those come before a plan is made
} Executable;

// With its lock held.
void executable_note_change(Executable *executable);

static inline CUresult executable_find(CUgraphExec handle, Executable **executable) {
  TRY(loose_handle_find(handle, KIND_GRAPH_EXEC, (void **)executable));
  return *executable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
