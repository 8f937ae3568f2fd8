// What one node of a graph does.
#pragma once
#include "driver/work.h"

typedef struct Graph Graph;
typedef struct GraphMemory GraphMemory;

// It owns all that it points to.
typedef struct {
  CUgraphNodeType type;
  Context *context;  // whose vGPU must perform the work; null if any can
  Work *work;        // null for a child, a memory node, or an empty node that hides no library's work
  union {
    void **arguments;     // a kernel's, once the program has asked for them
    CUDA_MEMCPY3D *copy;  // as the program gave it
    CUevent event;
    Graph *child;
    struct {
      GraphMemory *memory;
      size_t size;
      bool is_first_use;  // of the memory, in its graph
      bool is_vacant;     // it frees what its graph allocated, and no later node has taken that over
    };
  };
} Task;

// Checks what CUDA checks at once. A kernel keeps the attributes of `replaced`, which may be null.
// Memory nodes depend on their place in the graph, and are memory.c's.
CUresult task_describe(const CUgraphNodeParams *given, const Task *replaced, Task *task);
// "Not supported in a capture" if no kind of node does this work.
CUresult task_capture(const Work *work, Context *context, Task *task);
// The nodes of a child get handles only if it is to be `visible` to the program.
CUresult task_copy(const Task *original, bool visible, Task *copy);
void task_replace(Task *task, Task *replacement);
void task_free(Task *task);

bool is_host_memory(CUdeviceptr address);
