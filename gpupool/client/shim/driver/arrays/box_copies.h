// 2D and 3D copies, as work.
#pragma once
#include "driver/work.h"

typedef struct {
  Work work;
  CUDA_MEMCPY3D copy;
} BoxCopyWork;

// Checks what CUDA checks at once.
CUresult box_copy_describe(const CUDA_MEMCPY3D *copy, BoxCopyWork *work);
