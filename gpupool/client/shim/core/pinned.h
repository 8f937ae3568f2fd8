// Pinned host memory: pieces of one file, the arena, which local executors map at the same address.
#pragma once
#include "addresses.h"

bool pinned_start(void);
int pinned_arena(void);
CUresult pinned_allocate(Context *context, size_t size, unsigned flags, void **address);
// No work that uses it may be under way.
CUresult pinned_free(void *address);

// Shares all of it with a newly attached vGPU, from now on.
CUresult pinned_adopt(Vgpu *vgpu);
// None is allocated or freed between these two, so that a move can share it with the next executor.
void pinned_freeze(void);
void pinned_thaw(void);

typedef struct {
  Allocation *all;  // to be freed
  size_t count;
} PinnedShare;

// Brings what a channel has been given up to date. Unless it is frozen, there may be more to do afterwards.
CUresult pinned_share(Channel *channel, PinnedShare *shared);
