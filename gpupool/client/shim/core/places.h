// Where bytes lie, as one vGPU sees them. None of these may be called inside a gate.
#pragma once
#include "addresses.h"

// Looking through more of an upload for pointers would slow every copy down.
#define MOST_LOOKED_THROUGH (64 << 10)

typedef struct {
  Vgpu *vgpu;           // whose executor holds them; null if only the program does
  CUdeviceptr address;  // as that executor knows them
  bool pinned;
} Place;

// Mirrored memory counts as the executor's. That can change with a move, so ask when work is performed.
CUresult place_find(Vgpu *vgpu, CUdeviceptr start, size_t size, Place *place);
// Makes sure that the vGPU's kernels can reach the bytes from now on, and says at which address.
CUresult place_for_kernels(Vgpu *vgpu, CUdeviceptr start, size_t size, CUdeviceptr *address);
// The same for all host memory that these bytes point to, unless they are too many to look through.
CUresult place_look_for_pointers(Vgpu *vgpu, const void *bytes, size_t size);
// The same for all host memory that a kernel's parameters point to. It may rewrite such a pointer.
CUresult place_parameters(Vgpu *vgpu, uint64_t *words, size_t count);
