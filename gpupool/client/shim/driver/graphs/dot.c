// A graph's picture, in Graphviz's language.
#include <stdio.h>

#include "driver/copies.h"
#include "driver/launches.h"
#include "graph.h"
#include "memory.h"

static const char *const type_names[] = {
    [CU_GRAPH_NODE_TYPE_KERNEL] = "KERNEL",         [CU_GRAPH_NODE_TYPE_MEMCPY] = "MEMCPY",
    [CU_GRAPH_NODE_TYPE_MEMSET] = "MEMSET",         [CU_GRAPH_NODE_TYPE_HOST] = "HOST",
    [CU_GRAPH_NODE_TYPE_GRAPH] = "GRAPH",           [CU_GRAPH_NODE_TYPE_EMPTY] = "EMPTY",
    [CU_GRAPH_NODE_TYPE_WAIT_EVENT] = "EVENT_WAIT", [CU_GRAPH_NODE_TYPE_EVENT_RECORD] = "EVENT_RECORD",
    [CU_GRAPH_NODE_TYPE_MEM_ALLOC] = "MEM_ALLOC",   [CU_GRAPH_NODE_TYPE_MEM_FREE] = "MEM_FREE",
};

static void print_kernel(FILE *file, const LaunchWork *launch, bool in_detail) {
  const unsigned *grid = launch->shape.grid, *block = launch->shape.block;
  const char *name;
  if (!cuFuncGetName(&name, launch->function)) fprintf(file, "\\n%s", name);
  if (in_detail)
    fprintf(file, "\\n<<<(%u, %u, %u), (%u, %u, %u), %u>>>", grid[0], grid[1], grid[2], block[0], block[1],
            block[2], launch->shape.shared_bytes);
}

static void print_details(FILE *file, const Task *task, unsigned flags) {
  if (task->type == CU_GRAPH_NODE_TYPE_KERNEL) {
    print_kernel(file, (LaunchWork *)task->work, flags & CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS);
  } else if (task->type == CU_GRAPH_NODE_TYPE_MEMCPY && flags & CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS) {
    fprintf(file, "\\n%zu x %zu x %zu bytes", task->copy->WidthInBytes, task->copy->Height,
            task->copy->Depth);
  } else if (task->type == CU_GRAPH_NODE_TYPE_MEMSET && flags & CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS) {
    const CUDA_MEMSET_NODE_PARAMS *fill = &((FillWork *)task->work)->fill;
    fprintf(file, "\\n%zu x %zu of %#x at %#llx", fill->width, fill->height, fill->value, fill->dst);
  } else if (is_memory_node(task->type) && flags & CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS) {
    fprintf(file, "\\n%#llx", graph_memory_address(task->memory));
  }
}

static void print_graph(FILE *file, const Graph *graph, unsigned flags, unsigned *graph_count) {
  unsigned number = ++*graph_count;
  fprintf(file, "subgraph cluster_%u {\nlabel=\"graph %u\"\n", number, number);
  for (size_t i = 0; i < graph->count; i++) {
    const Node *node = graph->nodes[i];
    fprintf(file, "node_%u_%zu [label=\"%zu %s", number, i, i, type_names[node->task.type]);
    print_details(file, &node->task, flags);
    if (flags & CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES) fprintf(file, "\\nhandle %p", (void *)node->handle);
    if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH) fprintf(file, "\\ngraph %u", *graph_count + 1);
    fputs("\"]\n", file);
    if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH) print_graph(file, node->task.child, flags, graph_count);
    for (size_t edge = 0; edge < node->dependencies.count; edge++)
      fprintf(file, "node_%u_%zu -> node_%u_%zu\n", number, node->dependencies.items[edge].node->index,
              number, i);
  }
  fputs("}\n", file);
}

CUresult cuGraphDebugDotPrint(CUgraph handle, const char *path, unsigned flags) {
  Graph *graph;
  TRY(graph_find(handle, &graph));
  if (!path) return CUDA_ERROR_INVALID_VALUE;
  FILE *file = fopen(path, "we");
  if (!file) return CUDA_ERROR_OPERATING_SYSTEM;
  fputs("digraph dot {\nnode [shape=box]\n", file);
  print_graph(file, graph, flags & CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE ? ~0U : flags, &(unsigned){0});
  fputs("}\n", file);
  return fclose(file) ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}
