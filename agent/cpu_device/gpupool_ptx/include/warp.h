// A kernel's side of taking turns and of exchanging values. The driver's side is in driver/warp.c.
#pragma once

#include "contract.h"
#include "types.h"

// A loop that may be waiting for another thread gives way after a few turns.
enum { WAITING_LOOP_COST = FULL_FUEL / 16 };

INLINE void loop_again(Thread *thread, bool may_be_waiting) {
  thread->fuel -= may_be_waiting ? WAITING_LOOP_COST : 1;
  if (UNLIKELY(thread->fuel < 0)) thread->services->yield(thread, may_be_waiting);
}

static inline void sleep_for(Thread *thread, u32 nanoseconds) {
  const u32 longest = 1000000;
  u64 end = thread->services->nanoseconds() + (nanoseconds < longest ? nanoseconds : longest);
  do thread->services->yield(thread, true);
  while (thread->services->nanoseconds() < end);
}

typedef enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BFLY, SHUFFLE_IDX } Shuffle;

// Returns the other lane's value, with bit 32 set if that lane was in range.
INLINE u64 shuffle(Thread *thread, Shuffle mode, u32 value, u32 operand, u32 control, u32 mask) {
  s32 lane = lane_of(thread), step = operand & 31, segment = control >> 8 & 31;
  s32 first = lane & segment, limit = first | (control & 31 & ~segment);
  s32 source = mode == SHUFFLE_UP     ? lane - step
               : mode == SHUFFLE_DOWN ? lane + step
               : mode == SHUFFLE_BFLY ? lane ^ step
                                      : first | (step & ~segment);
  bool in_range = mode == SHUFFLE_UP ? source >= limit : source <= limit;
  u32 result = thread->services->meet(thread, MEET_SHUFFLE, mask, value, in_range ? source : lane);
  return (u64)in_range << 32 | result;
}
