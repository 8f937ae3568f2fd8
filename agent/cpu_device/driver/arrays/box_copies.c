// 3D copies.
#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "memory.h"
#include "pinned.h"
#include "streams.h"

typedef struct {
  CUmemorytype type;
  uint64_t x, y, z;
  uint64_t start, pitch, rows_per_slice;
  CUarray array;
  bool pageable;
} Side;

typedef struct {
  Side target, source;
  Extent extent;
} BoxCopy;

#define SIDE(copy, end)                                                                                 \
  ((Side){copy->end##MemoryType, copy->end##XInBytes, copy->end##Y, copy->end##Z,                       \
          copy->end##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)copy->end##Host : copy->end##Device, \
          copy->end##Pitch, copy->end##Height, copy->end##Array, false})

static bool is_visible(const Side *side, Extent extent, Access access) {
  uint64_t span;
  return rows_span(side->pitch, side->rows_per_slice, extent, &span) &&
         (memory_allows(side->start, span, access) || pinned_range(side->start, span).size);
}

// Turns a side into rows at `start`.
static CUresult locate(Side *side, Extent extent, Access access) {
  if (side->type == CU_MEMORYTYPE_ARRAY) {
    REQUIRE(side->array, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE_VALID(array_holds(&side->array->shape, side->x, side->y, side->z, extent));
    side->start = (uintptr_t)side->array->bytes;
    side->pitch = array_extent(&side->array->shape).width;
    side->rows_per_slice = array_extent(&side->array->shape).height;
  }
  REQUIRE_VALID(side->start && side->pitch >= extent.width &&
                (extent.depth == 1 || side->rows_per_slice >= extent.height));
  side->start += (side->z * side->rows_per_slice + side->y) * side->pitch + side->x;
  side->pageable = side->type != CU_MEMORYTYPE_ARRAY && !is_visible(side, extent, access);
  REQUIRE_VALID(!side->pageable || side->type == CU_MEMORYTYPE_HOST);
  return CUDA_SUCCESS;
}

static bool is_still_there(const Side *side, Extent extent, Access access) {
  return side->type == CU_MEMORYTYPE_ARRAY || side->pageable || is_visible(side, extent, access);
}

static void *row_of(const Side *side, uint64_t y, uint64_t z) {
  return (void *)(side->start + (z * side->rows_per_slice + y) * side->pitch);
}

static void run_copy(void *argument) {
  BoxCopy *copy = argument;
  if (!is_still_there(&copy->target, copy->extent, ACCESS_WRITE) ||
      !is_still_there(&copy->source, copy->extent, ACCESS_READ))
    context_fail(CUDA_ERROR_ILLEGAL_ADDRESS);
  for (uint64_t z = 0; z < copy->extent.depth && context_health() == CUDA_SUCCESS; z++)
    for (uint64_t y = 0; y < copy->extent.height; y++)
      memmove(row_of(&copy->target, y, z), row_of(&copy->source, y, z), copy->extent.width);
  free(copy);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *given, CUstream stream) {
  TRY(stream_ready(stream));
  REQUIRE_VALID(given);
  BoxCopy request = {SIDE(given, dst), SIDE(given, src), {given->WidthInBytes, given->Height, given->Depth}};
  if (!given->WidthInBytes || !given->Height || !given->Depth) return CUDA_SUCCESS;
  TRY(locate(&request.target, request.extent, ACCESS_WRITE));
  TRY(locate(&request.source, request.extent, ACCESS_READ));
  BoxCopy *copy = malloc(sizeof *copy);
  REQUIRE(copy, CUDA_ERROR_OUT_OF_MEMORY);
  *copy = request;
  Ticket ticket = stream_submit(stream, run_copy, copy);
  if (!request.target.pageable && !request.source.pageable) return CUDA_SUCCESS;
  queue_wait(ticket);
  return context_health();
}
