// Page-locked host memory: pinned by CUDA, or the program's own, registered.
#pragma once
#include "core/addresses.h"

CUresult host_memory_free(uint64_t start, MemoryType type);
