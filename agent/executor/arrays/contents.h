// What arrays hold, in a move. Kernels cannot read an array as plain memory, so the host digests them.
#pragma once
#include "records.h"

// With the state's lock.
uint64_t arrays_size(void);
// Without it. The destination gives up unless it reads the same back.
CUresult arrays_send(void);
