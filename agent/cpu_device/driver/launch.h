// Checks a launch and queues it. grid.c runs it.
#pragma once

#include "grid.h"

// The grid is the caller's to free, and may be run any number of times.
CUresult launch_prepare(const CUlaunchConfig *config, CUfunction kernel, void **separate_parameters,
                        void **extra, Grid **prepared);
// For a job of the queue.
void launch_run(Grid *grid);
