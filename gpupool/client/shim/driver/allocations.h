// Allocating and freeing device and managed memory.
#pragma once
#include "core/addresses.h"

// Like heap_place, but if memory is short it first takes back what the pools keep.
CUresult allocation_place(Allocation *allocation);
// The allocation that cuMemFree would free.
CUresult allocation_find_freeable(CUdeviceptr address, Allocation *allocation);
// Frees all that was allocated in it. No work may be under way.
void allocations_end_context(Context *context);
