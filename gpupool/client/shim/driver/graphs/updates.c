// Changing an executable graph. Launches that are under way have copies of their work, and are not touched.
#include "driver/launches.h"
#include "executable.h"
#include "pairing.h"

// Many programs update a graph before each launch, whether or not anything differs.
static void replace(Executable *executable, Task *task, Task *wanted) {
  const Work *before = task->work, *after = wanted->work;
  if (before && after ? before->size != after->size || memcmp(before, after, before->size) : before != after)
    executable_note_change(executable);
  task_replace(task, wanted);
}

static CUresult adopt_partners(Executable *executable, Graph *own, const Graph *given) {
  for (size_t i = 0; i < own->count; i++) {
    Task *task = &own->nodes[i]->task, copy;
    const Task *wanted = &own->nodes[i]->partner->task;
    if (task->type == CU_GRAPH_NODE_TYPE_GRAPH) {
      TRY(adopt_partners(executable, task->child, wanted->child));
    } else {
      TRY(task_copy(wanted, false, &copy));
      replace(executable, task, &copy);
    }
  }
  return references_copy(given->references, &own->references);
}

static CUresult update(Executable *executable, Graph *own, const Graph *given,
                       CUgraphExecUpdateResultInfo *verdict) {
  *verdict = graph_pair(own, given, executable->flags);
  if (verdict->result) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
  References *earlier = graph_take_references(own);
  CUresult result = adopt_partners(executable, own, given);
  finish_then_drop(executable->finish, earlier);
  if (result) verdict->result = CU_GRAPH_EXEC_UPDATE_ERROR;
  return result;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph_handle,
                              CUgraphExecUpdateResultInfo *verdict) {
  Executable *executable;
  Graph *graph;
  if (!verdict) return CUDA_ERROR_INVALID_VALUE;
  *verdict = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
  TRY(executable_find(handle, &executable));
  TRY(graph_find(graph_handle, &graph));
  pthread_mutex_lock(&executable->lock);
  CUresult result = update(executable, executable->graph, graph, verdict);
  pthread_mutex_unlock(&executable->lock);
  return result;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *faulty,
                           CUgraphExecUpdateResult *outcome) {
  CUgraphExecUpdateResultInfo verdict;
  CUresult result = cuGraphExecUpdate_v2(executable, graph, &verdict);
  if (faulty) *faulty = verdict.errorNode;
  if (outcome) *outcome = verdict.result;
  return result;
}

// The executable graph's own copy of the program's node.
static CUresult find_own(CUgraphExec handle, CUgraphNode original, Executable **executable, Node **node) {
  TRY(executable_find(handle, executable));
  TRY(node_find(original, node));
  return (*node = graph_find_copy((*executable)->graph, *node)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult set_child(Executable *executable, Task *task, CUgraph handle) {
  Graph *graph;
  TRY(graph_find(handle, &graph));
  return update(executable, task->child, graph, &(CUgraphExecUpdateResultInfo){0});
}

static CUresult set_task(Executable *executable, Task *task, const CUgraphNodeParams *given) {
  Task wanted;
  if (!given || given->type != task->type) return CUDA_ERROR_INVALID_VALUE;
  if (is_memory_node(task->type)) return CUDA_ERROR_NOT_SUPPORTED;
  if (task->type == CU_GRAPH_NODE_TYPE_GRAPH) return set_child(executable, task, given->graph.graph);
  TRY(task_describe(given, task, &wanted));
  if (task_compare(task, &wanted, executable->flags)) {
    task_free(&wanted);
    return CUDA_ERROR_INVALID_VALUE;
  }
  replace(executable, task, &wanted);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecNodeSetParams(CUgraphExec handle, CUgraphNode original, CUgraphNodeParams *given) {
  Executable *executable;
  Node *node;
  TRY(find_own(handle, original, &executable, &node));
  pthread_mutex_lock(&executable->lock);
  CUresult result = set_task(executable, &node->task, given);
  pthread_mutex_unlock(&executable->lock);
  return result;
}

static CUresult find_switchable(CUgraphExec handle, CUgraphNode original, Executable **executable,
                                Node **node) {
  TRY(find_own(handle, original, executable, node));
  CUgraphNodeType type = (*node)->task.type;
  return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                 type == CU_GRAPH_NODE_TYPE_MEMSET
             ? CUDA_SUCCESS
             : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode original, unsigned is_enabled) {
  Executable *executable;
  Node *node;
  TRY(find_switchable(handle, original, &executable, &node));
  pthread_mutex_lock(&executable->lock);
  if (node->is_disabled != !is_enabled) executable_note_change(executable);
  node->is_disabled = !is_enabled;
  pthread_mutex_unlock(&executable->lock);
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetEnabled(CUgraphExec handle, CUgraphNode original, unsigned *is_enabled) {
  Executable *executable;
  Node *node;
  TRY(find_switchable(handle, original, &executable, &node));
  if (!is_enabled) return CUDA_ERROR_INVALID_VALUE;
  *is_enabled = !node->is_disabled;
  return CUDA_SUCCESS;
}
