#include "executable.h"

#include <stdlib.h>

#include "private.h"

#define USUAL_FLAGS \
  (CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)

static size_t count_nodes(const Graph *graph) {
  size_t count = graph->count;
  for (size_t i = 0; i < graph->count; i++)
    if (graph->nodes[i]->task.type == CU_GRAPH_NODE_TYPE_GRAPH)
      count += count_nodes(graph->nodes[i]->task.child);
  return count;
}

static CUresult add_steps(Executable *executable, const Graph *graph) {
  Node **order;
  TRY(graph_sort(graph, &order));
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < graph->count && !result; i++)
    if (order[i]->task.type == CU_GRAPH_NODE_TYPE_GRAPH)
      result = add_steps(executable, order[i]->task.child);
    else
      executable->steps[executable->step_count++] = order[i];
  free(order);
  return result;
}

// A plan costs as much as several launches without one. A graph that is often changed goes without.
#define LAUNCHES_THAT_REPAY_A_PLAN 16

void executable_note_change(Executable *executable) {
  if (executable->plan && executable->launches < executable->patience + LAUNCHES_THAT_REPAY_A_PLAN)
    executable->patience = 2 * executable->patience + LAUNCHES_THAT_REPAY_A_PLAN;
  plan_release(executable->plan);
  executable->plan = NULL;
  executable->launches = 0;
}

static void executable_free(Executable *executable) {
  plan_release(executable->plan);
  if (executable->graph) {
    finish_then_drop(executable->finish, graph_take_references(executable->graph));
    graph_free(executable->graph);
  }
  finish_release(executable->finish);
  free(executable->steps);
  loose_handle_release(executable->handle, KIND_GRAPH_EXEC, executable);
}

static CUresult fill_executable(Executable *executable, const Graph *graph) {
  TRY(graph_clone(graph, false, &executable->graph));
  if (!(executable->steps = calloc(count_nodes(graph) + 1, sizeof *executable->steps)))
    return CUDA_ERROR_OUT_OF_MEMORY;
  TRY(add_steps(executable, executable->graph));
  return loose_handle_create(KIND_GRAPH_EXEC, executable, (void **)&executable->handle);
}

static CUresult instantiate(CUgraphExec *handle, CUgraph graph_handle, uint64_t flags,
                            CUgraphInstantiateResult *outcome) {
  Graph *graph;
  Executable *executable;
  *outcome = CUDA_GRAPH_INSTANTIATE_ERROR;
  TRY(graph_find(graph_handle, &graph));
  if (!handle || flags & ~(USUAL_FLAGS | CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
    return CUDA_ERROR_INVALID_VALUE;
  if (flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)
    return NOT_SERVED("a graph that the device launches");
  if (graph_has_memory_nodes(graph) && (graph->is_child || !executable_find(graph->instance, &executable)))
    return CUDA_ERROR_NOT_SUPPORTED;
  if (!(executable = calloc(1, sizeof *executable))) return CUDA_ERROR_OUT_OF_MEMORY;
  executable->flags = flags;
  CUresult result = fill_executable(executable, graph);
  if (result) {
    if (result == CUDA_ERROR_INVALID_VALUE) *outcome = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
    executable_free(executable);
    return result;
  }
  *handle = graph->instance = executable->handle;
  *outcome = CUDA_GRAPH_INSTANTIATE_SUCCESS;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  return instantiate(executable, graph, flags, &(CUgraphInstantiateResult){0});
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *given) {
  Stream stream;
  if (!given) return CUDA_ERROR_INVALID_VALUE;
  given->hErrNode_out = NULL;
  given->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  if (given->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) TRY(stream_resolve(given->hUploadStream, &stream));
  return instantiate(executable, graph, given->flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD,
                     &given->result_out);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *faulty, char *log,
                               size_t log_size) {
  if (faulty) *faulty = NULL;
  if (log && log_size) *log = 0;
  return cuGraphInstantiateWithFlags(executable, graph, 0);
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *faulty, char *log,
                            size_t log_size) {
  return cuGraphInstantiate_v2(executable, graph, faulty, log, log_size);
}

CUresult cuGraphExecGetFlags(CUgraphExec handle, cuuint64_t *flags) {
  Executable *executable;
  TRY(executable_find(handle, &executable));
  if (!flags) return CUDA_ERROR_INVALID_VALUE;
  *flags = executable->flags;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  Executable *executable;
  TRY(executable_find(handle, &executable));
  executable_free(executable);
  return CUDA_SUCCESS;
}
