// The blocks that PyTorch's allocator holds as free, which a move need not copy.
#pragma once
#include "ranges.h"

typedef struct {
  Range *ranges;  // in order, to be freed; null if the program gave no list in time
  size_t count;
} Unused;

// Asks the program's own Python, on another thread, since that may never get its turn.
Unused unused_list(uint64_t patience_ns);
