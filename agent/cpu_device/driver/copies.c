// Copies and memsets.
#include <stdlib.h>
#include <string.h>

#include "memory.h"
#include "pinned.h"
#include "streams.h"

// An upload from pageable memory up to this size is staged and queued. A larger one is waited for.
enum { MAX_STAGED_SIZE = 64 << 10 };

typedef enum { BOTH_VISIBLE, PAGEABLE_SOURCE, PAGEABLE_TARGET } Sides;

typedef struct {
  uint64_t target, source, size;
  Sides sides;
} Copy;  // staged bytes follow it

typedef struct {
  uint64_t target, size;
  uint32_t pattern;
} Fill;

static bool is_visible(uint64_t start, uint64_t size, Access access) {
  return memory_allows(start, size, access) || pinned_range(start, size).size;
}

static bool is_valid(const Copy *copy) {
  return (copy->sides == PAGEABLE_TARGET ? copy->target
                                         : is_visible(copy->target, copy->size, ACCESS_WRITE)) &&
         (copy->sides == PAGEABLE_SOURCE ? copy->source : is_visible(copy->source, copy->size, ACCESS_READ));
}

// Jobs check again, since memory may have been taken away while they waited.
static void run_copy(void *argument) {
  Copy *copy = argument;
  if (!is_valid(copy)) context_fail(CUDA_ERROR_ILLEGAL_ADDRESS);
  if (context_health() == CUDA_SUCCESS) memmove((void *)copy->target, (void *)copy->source, copy->size);
  free(copy);
}

static CUresult submit_copy(Copy request, CUstream stream) {
  TRY(stream_ready(stream));
  if (!request.size) return CUDA_SUCCESS;
  REQUIRE_VALID(is_valid(&request));
  bool staged = request.sides == PAGEABLE_SOURCE && request.size <= MAX_STAGED_SIZE;
  Copy *copy = malloc(sizeof *copy + (staged ? request.size : 0));
  REQUIRE(copy, CUDA_ERROR_OUT_OF_MEMORY);
  *copy = request;
  if (staged) copy->source = (uintptr_t)memcpy(copy + 1, (void *)request.source, request.size);
  Ticket ticket = stream_submit(stream, run_copy, copy);
  if (request.sides == BOTH_VISIBLE || staged) return CUDA_SUCCESS;
  queue_wait(ticket);
  return context_health();
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void *source, size_t size, CUstream stream) {
  Sides sides = pinned_range((uintptr_t)source, size).size ? BOTH_VISIBLE : PAGEABLE_SOURCE;
  return submit_copy((Copy){target, (uintptr_t)source, size, sides}, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *target, CUdeviceptr source, size_t size, CUstream stream) {
  Sides sides = pinned_range((uintptr_t)target, size).size ? BOTH_VISIBLE : PAGEABLE_TARGET;
  return submit_copy((Copy){(uintptr_t)target, source, size, sides}, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream) {
  return submit_copy((Copy){target, source, size, BOTH_VISIBLE}, stream);
}

static void write_pattern(uint8_t *target, uint64_t size, uint32_t pattern) {
  if (pattern == (pattern & 0xff) * 0x01010101) {
    memset(target, pattern, size);
    return;
  }
  for (; size >= sizeof pattern; size -= sizeof pattern, target += sizeof pattern)
    memcpy(target, &pattern, sizeof pattern);
  memcpy(target, &pattern, size);
}

static void run_fill(void *argument) {
  Fill *fill = argument;
  if (!is_visible(fill->target, fill->size, ACCESS_WRITE)) context_fail(CUDA_ERROR_ILLEGAL_ADDRESS);
  if (context_health() == CUDA_SUCCESS) write_pattern((uint8_t *)fill->target, fill->size, fill->pattern);
  free(fill);
}

static CUresult submit_fill(uint64_t target, uint32_t pattern, size_t count, size_t width, CUstream stream) {
  TRY(stream_ready(stream));
  if (!count) return CUDA_SUCCESS;
  if (stream_capture(stream)) {
    CUgraphNodeParams node = {CU_GRAPH_NODE_TYPE_MEMSET,
                              .memset = {target, 0, pattern, width, count, 1, NULL}};
    return cuGraphAddNode_v2(&(CUgraphNode){0}, stream_capture(stream), NULL, NULL, 0, &node);
  }
  REQUIRE_VALID(target % width == 0 && count <= SIZE_MAX / width &&
                is_visible(target, count * width, ACCESS_WRITE));
  Fill *fill = malloc(sizeof *fill);
  REQUIRE(fill, CUDA_ERROR_OUT_OF_MEMORY);
  *fill = (Fill){target, count * width, pattern};
  stream_submit(stream, run_fill, fill);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t count, CUstream stream) {
  return submit_fill(target, value * 0x01010101u, count, sizeof value, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr target, unsigned short value, size_t count, CUstream stream) {
  return submit_fill(target, value * 0x00010001u, count, sizeof value, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr target, unsigned int value, size_t count, CUstream stream) {
  return submit_fill(target, value, count, sizeof value, stream);
}

#define ROW_FILL(bits, Value)                                                                    \
  CUresult cuMemsetD2D##bits##Async(CUdeviceptr target, size_t pitch, Value value, size_t count, \
                                    size_t rows, CUstream stream) {                              \
    for (size_t row = 0; row < rows; row++)                                                      \
      TRY(cuMemsetD##bits##Async(target + row * pitch, value, count, stream));                   \
    return CUDA_SUCCESS;                                                                         \
  }

ROW_FILL(8, unsigned char)
ROW_FILL(16, unsigned short)
ROW_FILL(32, unsigned int)
