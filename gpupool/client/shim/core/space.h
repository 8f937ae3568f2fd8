// Hands out pieces of an address range, first fit. The caller locks.
#pragma once
#include "ranges.h"

typedef struct Gap Gap;

typedef struct {
  Gap *gaps;  // in order of address
} Space;

// Returns zero if there is no room. Pieces are aligned as far as all sizes are.
uint64_t space_take(Space *space, uint64_t size);
// Takes just this piece, if it is free.
bool space_take_at(Space *space, Range wanted);
// Also gives an empty Space its range.
void space_give(Space *space, Range range);
// Takes the pages from this process, and lets nothing else have their addresses.
void space_keep_free(Range pages);

static inline uint64_t round_up(uint64_t size, uint64_t unit) { return (size + unit - 1) / unit * unit; }
