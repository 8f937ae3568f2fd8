// Checks a launch and queues it. grid.c runs it.
#pragma once

#include "modules.h"

enum { LAUNCH_PARAM_END, LAUNCH_PARAM_BUFFER_POINTER, LAUNCH_PARAM_BUFFER_SIZE };

CUresult copy_parameters(uint8_t *target, const Kernel *kernel, void **separate, void **extra);
CUresult read_attributes(const CUlaunchAttribute *attributes, unsigned count, bool *cooperative);
