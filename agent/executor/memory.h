// The vGPU's window and its blocks, and the program's pinned memory.
#pragma once
#include "ranges.h"
#include "records.h"
#include "ring.h"

void memory_start(void);
// Checks that `count` items of `width` bytes are the program's, and turns a variable's alias into its
// address.
CUresult address_resolve(CUdeviceptr *address, size_t count, size_t width);
CUresult pinned_check(uint64_t address, size_t size);
void pinned_each(RangeVisitor *visit, void *argument);
// Lets the GPU copy straight to and from a pipe.
CUresult pipe_pin(Pipe *pipe);
void pipe_unpin(Pipe *pipe);
