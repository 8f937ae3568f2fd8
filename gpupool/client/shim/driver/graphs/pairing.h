// Whether an executable graph can take on another graph's parameters, by CUDA's rules.
#pragma once
#include "graph.h"

// Gives each node of `own`, and of its children, its `partner` in `given`, or says what is in the way.
CUgraphExecUpdateResultInfo graph_pair(Graph *own, const Graph *given, uint64_t flags);
// For tasks that are not children.
CUgraphExecUpdateResult task_compare(const Task *own, const Task *given, uint64_t flags);
