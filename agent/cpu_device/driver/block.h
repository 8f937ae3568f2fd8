// Runs the threads of one block on one worker, by turns.
//
// A thread runs on a fiber: a stack of its own. When it ends, the next thread takes over that fiber, and
// another fiber is started only when a thread has to wait. So a kernel that never waits is a plain loop.
#pragma once

#include "grid.h"
#include "ranges.h"

typedef struct Block Block;

typedef struct {
  Thread thread;  // first, so that a service can find the fiber from it
  Block *block;
  void *place;
  // What it waits with, and what it gets.
  Meeting meeting;
  uint32_t mask, source_lane;
  uint64_t value, result;
} Fiber;

typedef struct {
  // Sets of lanes. One that has not started yet is live and in no other set.
  uint32_t live, ready, meeting, converging, at_barrier, votes;
  uint32_t barrier_number, barrier_count;
  bool waits_at_barrier;
  uint32_t stalled_rounds;
  uint64_t last_site;
  Fiber *lanes[WARP_SIZE];
} Warp;

typedef struct {
  uint32_t count;  // of the threads that it waits for; 0 for all
  uint32_t arrivals, waiting_warps, votes, voters;
} Barrier;

enum { REMEMBERED_RANGES = 4 };

struct Block {
  Grid *grid;
  uint32_t core;
  Triple id, next_tid;
  uint32_t thread_count, started_count, warp_count, live_warps;
  bool may_be_waiting;
  void *scheduler;
  Warp warps[MAX_WARPS];
  Barrier barriers[BARRIER_COUNT];
  // Pinned memory that this grid has used. None can go away while it runs.
  Range pinned[REMEMBERED_RANGES];
  uint32_t pinned_count;

  // Each fiber has a slot: a stack that grows down, then local memory.
  uint8_t *slots;
  uint64_t slot_size, stack_room;
  uint32_t prepared_fibers;
  Fiber fibers[MAX_BLOCK_THREADS];
  _Alignas(64) uint8_t shared[MAX_SHARED_SIZE];
};

#define FOR_EACH_BIT(bit, set)                                                                  \
  for (uint32_t rest_##bit = (set), bit; rest_##bit && (bit = __builtin_ctz(rest_##bit), true); \
       rest_##bit &= rest_##bit - 1)

static inline Fiber *fiber_of(Thread *thread) { return (Fiber *)thread; }

static inline Warp *warp_of(Thread *thread) {
  return &fiber_of(thread)->block->warps[thread->rank / WARP_SIZE];
}

// One Block serves a worker for all the blocks that it ever runs.
Block *block_create(uint32_t core);
bool block_prepare(Block *block, Grid *grid);
void block_run(Block *block, Triple id);

// Lets the others run, until the thread's lane is made ready. Returns the result that it was given.
uint64_t thread_suspend(Thread *thread);
void thread_yield(Thread *thread, bool may_be_waiting);
void thread_exit(Thread *thread) __attribute__((noreturn));
// Leaves the thread where it is, for good. The block stops once the others have had their turn.
void thread_stop(Thread *thread, CUresult error) __attribute__((noreturn));
