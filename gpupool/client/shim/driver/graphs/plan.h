// A graph that needs nothing but one GPU is handed to its executor whole, as a plan. A launch is then one
// record, and branches run side by side.
#pragma once
#include "graph.h"

typedef struct Plan Plan;

// Null if the graph needs the host, or anything else that a plan cannot say.
Plan *plan_create(const Graph *graph, Context *context, uint64_t flags);
bool plan_suits(const Plan *plan, Stream stream);
// The launch keeps the plan alive for as long as it is held back.
CUresult plan_launch(Plan *plan, Stream stream);
void plan_release(Plan *plan);

// plan_writer.c
typedef struct {
  char *bytes;  // PlanNodes, to be freed
  size_t size;
  CUfunction *functions;  // those of its kernel nodes in turn, to be freed
} PlanText;

bool plan_write(const Graph *graph, const Vgpu *vgpu, PlanText *text);
