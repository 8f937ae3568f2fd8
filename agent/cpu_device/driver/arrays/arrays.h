// An array keeps its elements row by row, with no gaps, outside the memory that kernels can address.
#pragma once

#include "device.h"
#include "records/array_shapes.h"

struct CUarray_st {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  uint8_t *bytes;
  CUmipmappedArray mipmap;  // if it is a level of one
};

struct CUmipmappedArray_st {
  unsigned count;
  struct CUarray_st levels[];
};

int device_attribute(CUdevice_attribute attribute);
