#include "warp.h"

// Lanes that wait to converge give up on the others after this many rounds without progress, since those
// may be spinning until they do something.
enum { MAX_STALLED_ROUNDS = 32 };

static void release(Warp *warp, uint32_t lanes, uint64_t result) {
  FOR_EACH_BIT(lane, lanes) warp->lanes[lane]->result = result;
  warp->ready |= lanes;
}

// Puts the calling thread in one of its warp's sets.
static Fiber *enter(Thread *thread, uint32_t *set) {
  *set |= 1u << lane_of(thread);
  return warp_of(thread)->lanes[lane_of(thread)] = fiber_of(thread);
}

static void open_if_complete(Block *block, Barrier *barrier) {
  // Barriers count whole warps, however many of their lanes have exited.
  uint32_t expected =
      barrier->count ? barrier->count / WARP_SIZE : (uint32_t)__builtin_popcount(block->live_warps);
  if (!barrier->arrivals || barrier->arrivals < expected) return;
  FOR_EACH_BIT(index, barrier->waiting_warps) {
    Warp *warp = &block->warps[index];
    release(warp, warp->live, (uint64_t)barrier->voters << 32 | barrier->votes);
  }
  *barrier = (Barrier){0};
}

static void arrive_if_gathered(Block *block, Warp *warp) {
  if (!warp->at_barrier || warp->at_barrier != warp->live) return;
  Barrier *barrier = &block->barriers[warp->barrier_number];
  barrier->count = warp->barrier_count;
  barrier->arrivals++;
  barrier->votes += __builtin_popcount(warp->votes);
  barrier->voters += __builtin_popcount(warp->live);
  warp->at_barrier = warp->votes = 0;
  if (warp->waits_at_barrier)
    barrier->waiting_warps |= 1u << (warp - block->warps);
  else
    release(warp, warp->live, 0);
  open_if_complete(block, barrier);
}

uint64_t warp_barrier(Thread *thread, uint32_t number, uint32_t count, bool wait, bool vote) {
  Warp *warp = warp_of(thread);
  bool disagrees = warp->at_barrier && warp->barrier_number != number;
  if (number >= BARRIER_COUNT || count % WARP_SIZE || disagrees)
    thread_stop(thread, CUDA_ERROR_ILLEGAL_INSTRUCTION);
  warp->barrier_number = number;
  warp->barrier_count = count;
  warp->waits_at_barrier = wait;
  warp->votes |= (uint32_t)vote << lane_of(thread);
  arrive_if_gathered(enter(thread, &warp->at_barrier)->block, warp);
  return thread_suspend(thread);
}

static int64_t combine(Meeting meeting, int64_t a, int64_t b) {
  switch (meeting) {
    case MEET_MIN:
      return a < b ? a : b;
    case MEET_MAX:
      return a > b ? a : b;
    case MEET_AND:
      return a & b;
    case MEET_OR:
      return a | b;
    case MEET_XOR:
      return a ^ b;
    default:
      return a + b;
  }
}

static uint32_t lanes_with(const Warp *warp, uint32_t lanes, uint64_t value) {
  uint32_t found = 0;
  FOR_EACH_BIT(lane, lanes) found |= (uint32_t)(warp->lanes[lane]->value == value) << lane;
  return found;
}

// The result of a meeting that gives every lane the same.
static uint64_t common_result(const Warp *warp, uint32_t lanes, Meeting meeting) {
  if (meeting == MEET_BALLOT) return (uint64_t)lanes << 32 | lanes_with(warp, lanes, true);
  int64_t result = warp->lanes[__builtin_ctz(lanes)]->value;
  FOR_EACH_BIT(lane, lanes & (lanes - 1)) result = combine(meeting, result, warp->lanes[lane]->value);
  return result;
}

static uint64_t own_result(const Warp *warp, uint32_t lanes, const Fiber *fiber) {
  if (fiber->meeting == MEET_MATCH) return (uint64_t)lanes << 32 | lanes_with(warp, lanes, fiber->value);
  return lanes >> fiber->source_lane & 1 ? warp->lanes[fiber->source_lane]->value : fiber->value;
}

static void meet_if_gathered(Warp *warp, const Fiber *member) {
  uint32_t lanes = member->mask & warp->live;
  if (lanes & ~warp->meeting) return;
  // A lane may still be in an earlier meeting, with other lanes.
  FOR_EACH_BIT(lane, lanes) {
    if ((warp->lanes[lane]->mask & warp->live) != lanes || warp->lanes[lane]->meeting != member->meeting)
      return;
  }
  warp->meeting &= ~lanes;
  if (member->meeting == MEET_SHUFFLE || member->meeting == MEET_MATCH) {
    FOR_EACH_BIT(lane, lanes) warp->lanes[lane]->result = own_result(warp, lanes, warp->lanes[lane]);
    warp->ready |= lanes;
  } else {
    release(warp, lanes, common_result(warp, lanes, member->meeting));
  }
}

uint64_t warp_meet(Thread *thread, Meeting meeting, uint32_t mask, uint64_t value, uint32_t source_lane) {
  Warp *warp = warp_of(thread);
  Fiber *fiber = enter(thread, &warp->meeting);
  fiber->meeting = meeting;
  fiber->mask = mask | 1u << lane_of(thread);
  fiber->value = value;
  fiber->source_lane = source_lane;
  meet_if_gathered(warp, fiber);
  return thread_suspend(thread);
}

void warp_lost_lane(Block *block, Warp *warp) {
  FOR_EACH_BIT(lane, warp->meeting) {
    if (warp->meeting >> lane & 1) meet_if_gathered(warp, warp->lanes[lane]);
  }
  arrive_if_gathered(block, warp);
  if (warp->live) return;
  block->live_warps &= ~(1u << (warp - block->warps));
  for (uint32_t number = 0; number < BARRIER_COUNT; number++)
    if (block->barriers[number].arrivals) open_if_complete(block, &block->barriers[number]);
}

uint32_t warp_converge(Thread *thread, uint64_t site) {
  enter(thread, &warp_of(thread)->converging)->value = site;
  return thread_suspend(thread);
}

// Returns the site.
static uint64_t release_earliest(Warp *warp) {
  uint64_t site = common_result(warp, warp->converging, MEET_MIN);
  uint32_t lanes = lanes_with(warp, warp->converging, site);
  warp->converging &= ~lanes;
  release(warp, lanes, lanes);
  return site;
}

void warp_settle(Warp *warp) {
  bool advanced = false;
  if (!warp->ready) {
    uint64_t site = release_earliest(warp);
    advanced = site > warp->last_site;
    warp->last_site = site;
  }
  if (!advanced && ++warp->stalled_rounds >= MAX_STALLED_ROUNDS)
    while (warp->converging) release_earliest(warp);
  if (!warp->converging) warp->stalled_rounds = 0;
}
