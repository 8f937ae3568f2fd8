#include "box_ends.h"

#include "arrays.h"

#define MAX_PITCH INT32_MAX

typedef struct {
  CUmemorytype type;
  uint64_t x, y, z;
  const void *host;
  CUdeviceptr device;
  CUarray array;
  uint64_t pitch, rows_per_slice;
} Given;

#define GIVEN(copy, end)                                                                            \
  ((Given){copy->end##MemoryType, copy->end##XInBytes, copy->end##Y, copy->end##Z, copy->end##Host, \
           copy->end##Device, copy->end##Array, copy->end##Pitch, copy->end##Height})

static CUresult find_in_array(Given given, Extent extent, BoxEnd *end) {
  Array array;
  if (!given.array) return CUDA_ERROR_INVALID_VALUE;
  TRY(array_find(given.array, &array));
  if (!array_holds(&array.shape, given.x, given.y, given.z, extent)) return CUDA_ERROR_INVALID_VALUE;
  *end = (BoxEnd){
      {array.id, .x = given.x, given.y, given.z}, 0, {.type = MEMORY_DEVICE, .context = array.context}};
  return CUDA_SUCCESS;
}

static CUresult find_in_memory(Given given, Extent extent, BoxEnd *end) {
  uint64_t pitch = given.pitch ?: extent.width, rows = given.rows_per_slice ?: extent.height;
  if (pitch < extent.width || rows < extent.height) return CUDA_ERROR_INVALID_VALUE;
  bool has_rows = extent.height > 1 || extent.depth > 1;
  if (has_rows && (pitch > MAX_PITCH || !range_holds((Range){0, pitch}, given.x, extent.width)))
    return CUDA_ERROR_INVALID_VALUE;
  if (extent.depth > 1 && !range_holds((Range){0, rows}, given.y, extent.height))
    return CUDA_ERROR_INVALID_VALUE;
  CUdeviceptr base = given.type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)given.host : given.device;
  end->side = (BoxSide){.address = base + (given.z * rows + given.y) * pitch + given.x,
                        has_rows ? pitch : extent.width,
                        extent.depth > 1 ? rows : extent.height};
  if (!base || !side_span(end->side, extent, &end->span)) return CUDA_ERROR_INVALID_VALUE;
  TRY(address_find(end->side.address, end->span, &end->memory));
  bool misnamed = given.type == CU_MEMORYTYPE_DEVICE && end->memory.type == MEMORY_PAGEABLE;
  return misnamed ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static CUresult find_end(Given given, Extent extent, BoxEnd *end) {
  if (given.type < CU_MEMORYTYPE_HOST || given.type > CU_MEMORYTYPE_UNIFIED) return CUDA_ERROR_INVALID_VALUE;
  return (given.type == CU_MEMORYTYPE_ARRAY ? find_in_array : find_in_memory)(given, extent, end);
}

CUresult box_find(const CUDA_MEMCPY3D *copy, Box *box) {
  *box = (Box){.extent = {copy->WidthInBytes, copy->Height, copy->Depth}};
  if (box_is_empty(box)) return CUDA_SUCCESS;
  TRY(find_end(GIVEN(copy, src), box->extent, &box->from));
  return find_end(GIVEN(copy, dst), box->extent, &box->to);
}
