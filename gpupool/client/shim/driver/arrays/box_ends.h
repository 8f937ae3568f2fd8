// The two ends of a 2D or 3D copy, checked as CUDA checks them.
#pragma once
#include "core/addresses.h"

typedef struct {
  BoxSide side;
  uint64_t span;      // of linear memory
  Allocation memory;  // an array counts as device memory
} BoxEnd;

typedef struct {
  BoxEnd to, from;
  Extent extent;
} Box;

static inline bool box_is_empty(const Box *box) {
  return !box->extent.width || !box->extent.height || !box->extent.depth;
}

CUresult box_find(const CUDA_MEMCPY3D *copy, Box *box);
