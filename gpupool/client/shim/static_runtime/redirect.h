// nvcc links the CUDA runtime into programs and libraries by default. That copy would need the driver's
// private tables, so its entry points are overwritten, in memory, with jumps to the runtime shim.
#pragma once
#include <link.h>

// For an object that is mapped, but has not run yet. It leaves any other than a known runtime alone.
void redirect_static_runtime(const struct link_map *object);
