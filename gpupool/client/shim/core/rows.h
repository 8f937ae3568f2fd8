// Host memory that is copied row by row. The ring carries the rows without the gaps between them.
#pragma once
#include <sys/param.h>

#include "records.h"
#include "ring.h"

typedef struct {
  size_t width, pitch;  // a zero width means that there are no gaps
  size_t height, rows_per_slice;
} Rows;

// Where the byte lies that has this offset in the ring's order.
static inline size_t rows_offset(Rows rows, size_t offset) {
  if (!rows.width) return offset;
  size_t row = offset / rows.width;
  return (row / rows.height * rows.rows_per_slice + row % rows.height) * rows.pitch + offset % rows.width;
}

static inline bool rows_write(Pipe *pipe, const char *host, Rows rows, size_t size) {
  for (size_t offset = 0, run = rows.width ?: size; offset < size; offset += run)
    if (!pipe_write(pipe, host + rows_offset(rows, offset), run)) return false;
  return true;
}

// A null host skips the bytes.
static inline bool rows_read(Pipe *pipe, char *host, Rows rows, size_t offset, size_t size) {
  for (size_t run; size; offset += run, size -= run) {
    run = rows.width ? MIN(size, rows.width - offset % rows.width) : size;
    if (!pipe_read(pipe, host ? host + rows_offset(rows, offset) : NULL, run)) return false;
  }
  return true;
}
