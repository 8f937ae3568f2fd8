// Host memory that was allocated or registered through the driver: kernels may use it, and copies need not
// wait.
#pragma once

#include "ranges.h"

// The pinned range that holds these bytes, or an empty one.
Range pinned_range(uint64_t start, uint64_t size);
