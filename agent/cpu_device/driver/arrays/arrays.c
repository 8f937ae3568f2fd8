#include "arrays.h"

#include <stdlib.h>

#include "memory.h"
#include "queue.h"
#include "textures.h"

#define KNOWN_FLAGS (ARRAY_LAYERED | ARRAY_SURFACE | ARRAY_CUBEMAP | ARRAY_GATHER)

int device_attribute(CUdevice_attribute attribute) {
  int value = 0;
  cuDeviceGetAttribute(&value, attribute, 0);
  return value;
}

static CUresult check_creation(const void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape, bool mipmapped) {
  int attributes[CU_DEVICE_ATTRIBUTE_MAX];
  TRY(context_ready());
  for (int attribute = 0; attribute < CU_DEVICE_ATTRIBUTE_MAX; attribute++)
    attributes[attribute] = device_attribute(attribute);
  REQUIRE_VALID(handle && shape && !(shape->Flags & ~KNOWN_FLAGS) &&
                array_is_possible(shape, mipmapped, attributes));
  return CUDA_SUCCESS;
}

static uint64_t size_of(CUarray array) {
  Extent extent = array_extent(&array->shape);
  return extent.width * extent.height * extent.depth;
}

static bool back(CUarray array) {
  if (!memory_charge(size_of(array))) return false;
  if (!(array->bytes = calloc(1, size_of(array)))) memory_refund(size_of(array));
  return array->bytes;
}

static void discard(void *argument) {
  CUarray array = argument;
  textures_forget(array);
  free(array->bytes);
  memory_refund(size_of(array));
}

CUresult cuArray3DCreate_v2(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  TRY(check_creation(handle, shape, false));
  CUarray array = malloc(sizeof *array);
  REQUIRE(array, CUDA_ERROR_OUT_OF_MEMORY);
  *array = (struct CUarray_st){.shape = *shape};
  if (!back(array)) {
    free(array);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *handle = array;
  return CUDA_SUCCESS;
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array) {
  TRY(context_ready());
  REQUIRE(array, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE_VALID(shape);
  *shape = array->shape;
  return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array) {
  TRY(context_ready());
  REQUIRE(array, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE_VALID(!array->mipmap);
  queue_call(discard, array);
  free(array);
  return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned int levels) {
  TRY(check_creation(handle, shape, true));
  levels = mipmap_levels(shape, levels);
  CUmipmappedArray mipmap = calloc(1, sizeof *mipmap + levels * sizeof *mipmap->levels);
  REQUIRE(mipmap, CUDA_ERROR_OUT_OF_MEMORY);
  for (; mipmap->count < levels; mipmap->count++) {
    mipmap->levels[mipmap->count] = (struct CUarray_st){level_shape(*shape, mipmap->count), NULL, mipmap};
    if (back(&mipmap->levels[mipmap->count])) continue;
    cuMipmappedArrayDestroy(mipmap);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *handle = mipmap;
  return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray mipmap, unsigned int level) {
  TRY(context_ready());
  REQUIRE(mipmap, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE_VALID(array && level < mipmap->count);
  *array = &mipmap->levels[level];
  return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap) {
  TRY(context_ready());
  REQUIRE(mipmap, CUDA_ERROR_INVALID_HANDLE);
  for (unsigned level = 0; level < mipmap->count; level++) queue_call(discard, &mipmap->levels[level]);
  free(mipmap);
  return CUDA_SUCCESS;
}
