#include "box_copies.h"

#include "driver.h"
#include "memory.h"

static CUresult find_array(BoxSide side, CUarray *array, CUmemorytype *type) {
  Object *object = NULL;
  if (side.array) TRY(journal_find(side.array, KIND_ARRAY, &object));
  *array = object ? object->real : NULL;
  *type = object ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED;
  return CUDA_SUCCESS;
}

CUresult box_copy(BoxSide to, BoxSide from, Extent extent, CUstream stream) {
  CUDA_MEMCPY3D copy = {
      .srcXInBytes = from.x,
      .srcY = from.y,
      .srcZ = from.z,
      .srcDevice = from.address,
      .srcPitch = from.pitch,
      .srcHeight = from.rows_per_slice,
      .dstXInBytes = to.x,
      .dstY = to.y,
      .dstZ = to.z,
      .dstDevice = to.address,
      .dstPitch = to.pitch,
      .dstHeight = to.rows_per_slice,
      .WidthInBytes = extent.width,
      .Height = extent.height,
      .Depth = extent.depth,
  };
  TRY(find_array(from, &copy.srcArray, &copy.srcMemoryType));
  TRY(find_array(to, &copy.dstArray, &copy.dstMemoryType));
  return driver.cuMemcpy3DAsync_v2(&copy, stream);
}

// The driver checks a box in an array itself.
static CUresult resolve(BoxSide *side, Extent extent) {
  uint64_t span;
  if (side->array) return CUDA_SUCCESS;
  if (side->x || side->y || side->z || side->pitch < extent.width || side->rows_per_slice < extent.height ||
      !side_span(*side, extent, &span))
    return CUDA_ERROR_INVALID_VALUE;
  if (extent.depth == 1) side->rows_per_slice = extent.height;
  return side->pinned ? pinned_check(side->address, span) : address_resolve(&side->address, span, 1);
}

CUresult serve_gpCopyBox(BoxSide to, BoxSide from, Extent extent, CUstream stream) {
  TRY(resolve(&to, extent));
  TRY(resolve(&from, extent));
  return box_copy(to, from, extent, stream);
}
