// Allocating and freeing memory of every kind.
#pragma once
#include "core/handles.h"

// Frees what was allocated in it. No work may be under way.
void allocations_end_context(Context *context);
