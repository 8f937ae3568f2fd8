// Where module variables lie. Placement is first-fit at a fixed address, so processes that load the same
// modules in the same order agree on every variable's address.
#pragma once

#include "device.h"

bool arena_start(void);
// Zeroed bytes, or 0 if they do not fit.
uint64_t arena_allocate(uint64_t size, uint64_t alignment);
// No job may be using the block.
void arena_release(uint64_t start);
