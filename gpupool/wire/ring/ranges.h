// A set of address ranges that do not overlap, as a libc search tree. Owners embed a Range first.
#pragma once
#include <search.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t start, size;
} Range;

typedef struct {
  void *root;
} Ranges;

static inline bool range_holds(Range range, uint64_t start, uint64_t size) {
  return start >= range.start && size <= range.size && start - range.start <= range.size - size;
}

// Of two that overlap.
static inline Range range_common(Range a, Range b) {
  uint64_t start = a.start > b.start ? a.start : b.start, a_end = a.start + a.size, b_end = b.start + b.size;
  return (Range){start, (a_end < b_end ? a_end : b_end) - start};
}

// Ranges that overlap compare as equal.
static inline int range_compare(const void *left, const void *right) {
  const Range *a = left, *b = right;
  if (a->start < b->start) return b->start - a->start < a->size ? 0 : -1;
  return a->start - b->start < b->size ? 0 : 1;
}

static inline void *ranges_at(const Ranges *ranges, uint64_t address) {
  void **node = tfind(&(Range){address, 1}, &ranges->root, range_compare);
  return node ? *node : 0;
}

static inline bool ranges_overlap(const Ranges *ranges, Range range) {
  return tfind(&range, &ranges->root, range_compare);
}

// Whether each of these bytes lies in some range.
static inline bool ranges_cover(const Ranges *ranges, uint64_t start, uint64_t size) {
  for (const Range *range = ranges_at(ranges, start); range;
       range = ranges_at(ranges, range->start + range->size))
    if (range->start + range->size - start >= size) return true;
  return false;
}

// The range that holds all of these bytes, if one does.
static inline void *ranges_holding(const Ranges *ranges, uint64_t start, uint64_t size) {
  Range *range = ranges_at(ranges, start);
  return range && range_holds(*range, start, size) ? range : 0;
}

// Fails if it overlaps one that is there.
static inline bool ranges_add(Ranges *ranges, Range *range) {
  void **node = tsearch(range, &ranges->root, range_compare);
  return node && *node == range;
}

// Does nothing unless this very range is there.
static inline void ranges_remove(Ranges *ranges, Range *range) {
  if (ranges_at(ranges, range->start) == range) tdelete(range, &ranges->root, range_compare);
}

typedef void RangeVisitor(const Range *range, void *argument);

typedef struct {
  RangeVisitor *visit;
  void *argument;
} RangeWalk;

static inline void range_visit_node(const void *node, VISIT order, void *walk) {
  if (order == postorder || order == leaf)
    ((RangeWalk *)walk)->visit(*(Range *const *)node, ((RangeWalk *)walk)->argument);
}

static inline void ranges_each(const Ranges *ranges, RangeVisitor *visit, void *argument) {
  twalk_r(ranges->root, range_visit_node, &(RangeWalk){visit, argument});
}
