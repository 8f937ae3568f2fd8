// Library calls that were captured for the program's graphs, each as a graph of its own.
#pragma once
#include "records.h"

CUresult recording_graph(uint64_t recording, CUgraph *graph);
