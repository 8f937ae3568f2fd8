// What records say of copies and fills.
#pragma once
#include <stdbool.h>

#include "cuda_abi.h"

// `rows` rows of `count` items of `width` bytes.
typedef struct {
  CUdeviceptr to;
  size_t pitch, count, rows;
  unsigned value, width;
} Fill;

// The bytes from its first to its last. False if it makes no sense.
static inline bool fill_extent(const Fill *fill, size_t *size) {
  size_t row;
  *size = 0;
  if (fill->width != 1 && fill->width != 2 && fill->width != 4) return false;
  if (!fill->count || !fill->rows) return true;
  if (fill->to % fill->width || __builtin_mul_overflow(fill->count, fill->width, &row)) return false;
  if (fill->rows > 1 && (fill->pitch < row || fill->pitch % fill->width)) return false;
  return !__builtin_mul_overflow(fill->pitch, fill->rows - 1, size) &&
         !__builtin_add_overflow(*size, row, size);
}
