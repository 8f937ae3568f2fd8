#include "ranges.h"

#include <stdlib.h>
#include <string.h>

static size_t first_ending_after(const Ranges *ranges, uint64_t address) {
  size_t low = 0, high = ranges->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (ranges->items[middle].start + ranges->items[middle].size <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

Range *ranges_overlapping(const Ranges *ranges, uint64_t start, uint64_t size) {
  size_t index = first_ending_after(ranges, start);
  if (index == ranges->count) return NULL;
  Range *range = &ranges->items[index];
  return range->start <= start || range->start - start < size ? range : NULL;
}

Range *ranges_holding(const Ranges *ranges, uint64_t start, uint64_t size) {
  Range *range = ranges_overlapping(ranges, start, 1);
  return range && range_holds(range, start, size) ? range : NULL;
}

Range *ranges_starting_at(const Ranges *ranges, uint64_t start) {
  Range *range = ranges_overlapping(ranges, start, 1);
  return range && range->start == start ? range : NULL;
}

bool ranges_add(Ranges *ranges, Range range) {
  if (ranges->count == ranges->capacity) {
    size_t capacity = 2 * ranges->capacity + 16;
    Range *items = reallocarray(ranges->items, capacity, sizeof *items);
    if (!items) return false;
    ranges->items = items;
    ranges->capacity = capacity;
  }
  size_t index = first_ending_after(ranges, range.start);
  memmove(&ranges->items[index + 1], &ranges->items[index], (ranges->count++ - index) * sizeof range);
  ranges->items[index] = range;
  return true;
}

void ranges_remove(Ranges *ranges, Range *range) {
  memmove(range, range + 1, (&ranges->items[--ranges->count] - range) * sizeof *range);
}
