// The calls for each type of node restate their parameters as those of the general calls.
#pragma once
#include "graph.h"

// The task of a node that must be of this type, for a call that must be given `parameters`.
CUresult task_find(CUgraphNode handle, CUgraphNodeType type, const void *parameters, Task **task);
