// Device and managed memory. The shim lays out each vGPU's window; the executor only maps blocks where it is
// told.
#pragma once
#include "addresses.h"

CUresult heap_allocate(Context *context, size_t size, CUdeviceptr *address);
// The same with a type, a `release` and an owner. Fills in the start of its range.
CUresult heap_place(Allocation *allocation);
// No work that uses it may be under way.
CUresult heap_free(CUdeviceptr address);
// Addresses alone: those that are wanted if they are free, or else others. Zero if there are none.
uint64_t heap_reserve(Vgpu *vgpu, Range wanted, uint64_t alignment);
void heap_unreserve(Vgpu *vgpu, Range range);
