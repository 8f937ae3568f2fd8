#include "space.h"

#include <stdlib.h>
#include <sys/mman.h>

struct Gap {
  Range range;
  Gap *next;
};

static uint64_t end_of(Range range) { return range.start + range.size; }

uint64_t space_take(Space *space, uint64_t size) {
  Gap **link = &space->gaps;
  while (*link && (*link)->range.size < size) link = &(*link)->next;
  Gap *gap = *link;
  if (!gap) return 0;
  uint64_t start = gap->range.start;
  gap->range = (Range){start + size, gap->range.size - size};
  if (!gap->range.size) {
    *link = gap->next;
    free(gap);
  }
  return start;
}

bool space_take_at(Space *space, Range wanted) {
  Gap **link = &space->gaps;
  while (*link && !range_holds((*link)->range, wanted.start, wanted.size)) link = &(*link)->next;
  Gap *gap = *link;
  if (!gap) return false;
  Range whole = gap->range;
  *link = gap->next;
  free(gap);
  if (whole.start < wanted.start) space_give(space, (Range){whole.start, wanted.start - whole.start});
  if (end_of(wanted) < end_of(whole))
    space_give(space, (Range){end_of(wanted), end_of(whole) - end_of(wanted)});
  return true;
}

void space_give(Space *space, Range range) {
  Gap **link = &space->gaps;
  while (*link && end_of((*link)->range) < range.start) link = &(*link)->next;
  while (*link && (*link)->range.start <= end_of(range)) {
    Gap *neighbour = *link;
    if (neighbour->range.start < range.start) range.start = neighbour->range.start;
    range.size += neighbour->range.size;
    *link = neighbour->next;
    free(neighbour);
  }
  Gap *gap = malloc(sizeof *gap);
  if (!gap) return;  // only addresses are lost
  *gap = (Gap){range, *link};
  *link = gap;
}

void space_keep_free(Range pages) {
  mmap((void *)pages.start, pages.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
       -1, 0);
}
