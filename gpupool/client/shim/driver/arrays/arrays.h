// Arrays and mipmaps. The handle of an array has its descriptor; a mipmap's levels are its children.
#pragma once
#include "core/handles.h"

typedef struct {
  Context *context;
  ObjectId id;
  CUDA_ARRAY3D_DESCRIPTOR shape;
} Array;

CUresult array_find(CUarray handle, Array *array);
// Refuses, by name, the formats that CUDA has and gpupool lacks.
CUresult format_check(CUarray_format format);
