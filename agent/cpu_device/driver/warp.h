// The ways in which the threads of a block wait for each other. contract.h describes the first three.
#pragma once

#include "block.h"

uint64_t warp_barrier(Thread *thread, uint32_t number, uint32_t count, bool wait, bool vote);
uint64_t warp_meet(Thread *thread, Meeting meeting, uint32_t mask, uint64_t value, uint32_t source_lane);
uint32_t warp_converge(Thread *thread, uint64_t site);

// A lane has exited, so those that waited only for it go on.
void warp_lost_lane(Block *block, Warp *warp);
// Between rounds, lets converging lanes go on once no other can catch up with them.
void warp_settle(Warp *warp);
