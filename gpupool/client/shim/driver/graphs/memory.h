// The memory of allocation nodes. It is taken when the node is made, and kept for as long as a graph names it
// or a launch has left it allocated. So it is ordinary device memory, which moves, and counts for the limit.
#pragma once
#include "graph.h"

CUresult task_allocate(Graph *graph, const Edges *dependencies, Context *context, size_t size, Task *task);
CUresult task_free_memory(Graph *graph, CUdeviceptr address, Task *task);
CUdeviceptr graph_memory_address(const GraphMemory *memory);

void graph_memory_retain(GraphMemory *memory);
// The last release waits for the GPU.
void graph_memory_release(GraphMemory *memory);

// Whether the program may use it, as far as the launches made so far go.
bool graph_memory_is_allocated(const GraphMemory *memory);
// Returns whether it was allocated before.
bool graph_memory_mark(GraphMemory *memory, bool allocated);
