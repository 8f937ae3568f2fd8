// Arrays and mipmaps. The journal has each level of a mipmap as an array of its own.
#include "driver.h"
#include "ledger.h"
#include "senders.h"
#include "textures.h"

// No device has a longer side, and with these no size overflows.
#define LONGEST_SIDE (1 << 18)

// A GPU lays an array out in tiles.
#define TILE_WIDTH 64
#define TILE_HEIGHT 8

static uint64_t footprint(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
  uint64_t size = 0;
  for (unsigned level = 0; level < mipmap_levels(&shape, levels); level++) {
    CUDA_ARRAY3D_DESCRIPTOR smaller = level_shape(shape, level);
    Extent extent = array_extent(&smaller);
    size += roundup(extent.width, TILE_WIDTH) * roundup(extent.height, TILE_HEIGHT) * extent.depth;
  }
  return size;
}

static CUresult charge(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
  if (!element_size(shape.Format, shape.NumChannels) ||
      shape.Flags & (ARRAY_SPARSE | ARRAY_DEFERRED_MAPPING) ||
      MAX(shape.Width, MAX(shape.Height, shape.Depth)) > LONGEST_SIDE)
    return CUDA_ERROR_INVALID_VALUE;
  return ledger_charge(footprint(shape, levels)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult fill_with_zeros(CUarray array) {
  static char zeros[STAGING_SIZE];
  CUDA_ARRAY3D_DESCRIPTOR shape;
  TRY(driver.cuArray3DGetDescriptor_v2(&shape, array));
  for (BoxPart part = {0}; box_next_part(array_extent(&shape), &part);) {
    CUDA_MEMCPY3D copy = {
        .srcMemoryType = CU_MEMORYTYPE_HOST,
        .srcHost = zeros,
        .srcPitch = part.extent.width,
        .srcHeight = part.extent.height,
        .dstMemoryType = CU_MEMORYTYPE_ARRAY,
        .dstArray = array,
        .dstXInBytes = part.x,
        .dstY = part.y,
        .dstZ = part.z,
        .WidthInBytes = part.extent.width,
        .Height = part.extent.height,
        .Depth = part.extent.depth,
    };
    TRY(driver.cuMemcpy3DAsync_v2(&copy, gpu.own_stream));
  }
  return driver.cuStreamSynchronize(gpu.own_stream);
}

static CUresult make_array(CUarray *array, CUDA_ARRAY3D_DESCRIPTOR shape, CUDA_ARRAY3D_DESCRIPTOR *made) {
  TRY(driver.cuArray3DCreate_v2(array, &shape));
  CUresult result = driver.cuArray3DGetDescriptor_v2(made, *array);
  if (!result) result = fill_with_zeros(*array);
  if (result) driver.cuArrayDestroy(*array);
  return result;
}

CUresult serve_gpCreateArray(Object *array, CUDA_ARRAY3D_DESCRIPTOR shape, CUDA_ARRAY3D_DESCRIPTOR *made) {
  TRY(charge(shape, 1));
  CUresult result = make_array((CUarray *)&array->real, shape, made);
  if (result) ledger_refund(footprint(shape, 1));
  return result;
}

CUresult serve_gpDestroyArray(Object *array) {
  if (array->parent) return CUDA_ERROR_INVALID_VALUE;
  TRY(driver.cuArrayDestroy(array->real));
  ledger_refund(footprint(CREATION(array, gpCreateArray)->shape, 1));
  textures_orphan(array);
  return CUDA_SUCCESS;
}

static CUresult make_mipmap(CUmipmappedArray *mipmap, CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
  TRY(driver.cuMipmappedArrayCreate(mipmap, &shape, levels));
  CUresult result = CUDA_SUCCESS;
  for (unsigned level = 0; level < mipmap_levels(&shape, levels) && !result; level++) {
    CUarray array;
    result = driver.cuMipmappedArrayGetLevel(&array, *mipmap, level);
    if (!result) result = fill_with_zeros(array);
  }
  if (result) driver.cuMipmappedArrayDestroy(*mipmap);
  return result;
}

CUresult serve_gpCreateMipmap(Object *mipmap, CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
  TRY(charge(shape, levels));
  CUresult result = make_mipmap((CUmipmappedArray *)&mipmap->real, shape, levels);
  if (result) ledger_refund(footprint(shape, levels));
  return result;
}

CUresult serve_gpFindLevel(Object *array, Object *mipmap, unsigned level, CUDA_ARRAY3D_DESCRIPTOR *made) {
  TRY(driver.cuMipmappedArrayGetLevel((CUarray *)&array->real, mipmap->real, level));
  return driver.cuArray3DGetDescriptor_v2(made, array->real);
}

CUresult serve_gpDestroyMipmap(Object *mipmap) {
  TRY(driver.cuMipmappedArrayDestroy(mipmap->real));
  ledger_refund(footprint(CREATION(mipmap, gpCreateMipmap)->shape, CREATION(mipmap, gpCreateMipmap)->levels));
  textures_orphan(mipmap);
  return CUDA_SUCCESS;
}
