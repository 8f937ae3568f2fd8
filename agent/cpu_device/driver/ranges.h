// A set of address ranges that do not overlap. Its user does the locking.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t start, size;
  void *owner;
} Range;

typedef struct {
  Range *items;  // by address
  size_t count, capacity;
} Ranges;

static inline bool range_holds(const Range *range, uint64_t start, uint64_t size) {
  return start - range->start < range->size && size <= range->size - (start - range->start);
}

// These return NULL if there is none. A result is valid until the set changes.
Range *ranges_overlapping(const Ranges *ranges, uint64_t start, uint64_t size);
Range *ranges_holding(const Ranges *ranges, uint64_t start, uint64_t size);
Range *ranges_starting_at(const Ranges *ranges, uint64_t start);

bool ranges_add(Ranges *ranges, Range range);
void ranges_remove(Ranges *ranges, Range *range);
