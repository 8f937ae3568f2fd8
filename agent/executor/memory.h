// The vGPU's window and its blocks, and the program's pinned memory.
#pragma once
#include "journal.h"
#include "ring.h"

#define REGISTER_FOR_KERNELS_TOO 2

void memory_start(void);
// Gives the object these addresses of the window, if they are free.
CUresult memory_claim(Object *object, CUdeviceptr address, size_t size);
// Maps new GPU memory, of zeros, at reserved addresses. `handle` may be null, if it is mapped nowhere else.
CUresult memory_back(Range range, void **handle);
// The same, counted against the lease's limit.
CUresult memory_back_charged(Range range, void **handle);
CUresult memory_set_access(Range range, CUmemAccess_flags access);
// Checks that `count` items of `width` bytes are the program's, and turns a variable's alias into its
// address.
CUresult address_resolve(CUdeviceptr *address, size_t count, size_t width);
CUresult pinned_check(uint64_t address, size_t size);
bool pinned_overlaps(Range range);
// Lets the GPU copy straight to and from a pipe.
CUresult pipe_pin(Pipe *pipe);
void pipe_unpin(Pipe *pipe);
