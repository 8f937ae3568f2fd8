// Advice on managed memory, and prefetches.
#pragma once
#include "core/addresses.h"

// Frees it with its advice. No work that uses it may be under way.
CUresult advice_free_with_memory(CUdeviceptr start);
