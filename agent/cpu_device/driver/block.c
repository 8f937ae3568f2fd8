#include "block.h"

#include <string.h>
#include <sys/mman.h>
#include <xmmintrin.h>

#include "memory.h"
#include "services.h"
#include "stacks.h"
#include "warp.h"

// Below the floor of a thread's stack lies room for one more frame, and for the services that it may call.
enum { SERVICE_STACK_SIZE = 128 << 10 };
// Slots whose size was a multiple of the page would all use the same lines of the processor's cache.
enum { SLOT_STAGGER = 320, PAGE = 4096 };
enum { ROUNDS_BEFORE_WIDENING = 256 };

Block *block_create(uint32_t core) {
  Block *block = (Block *)map_pages(0, align_up(sizeof *block, PAGE), PAGE, PROT_READ | PROT_WRITE);
  if (block) block->core = core;
  return block;
}

static uint64_t larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

// Slots only grow, so that one launch after another touches the same few pages.
static bool make_room(Block *block, uint64_t stack_size, uint64_t local_size) {
  uint64_t local_room = block->slot_size - block->stack_room;
  if (block->slots && stack_size <= block->stack_room && local_size <= local_room) return true;
  if (block->slots) munmap(block->slots, MAX_BLOCK_THREADS * block->slot_size);
  block->stack_room = larger(block->stack_room, align_up(stack_size, PAGE));
  block->slot_size = block->stack_room + larger(local_room, align_up(local_size, PAGE) + SLOT_STAGGER);
  block->slots = (uint8_t *)map_pages(0, MAX_BLOCK_THREADS * block->slot_size, PAGE, PROT_READ | PROT_WRITE);
  if (block->slots) madvise(block->slots, MAX_BLOCK_THREADS * block->slot_size, MADV_NOHUGEPAGE);
  return block->slots;
}

bool block_prepare(Block *block, Grid *grid) {
  // The host's thread may have come with other rounding, or with subnormals flushed.
  _mm_setcsr(_MM_MASK_MASK);
  block->grid = grid;
  block->thread_count = volume(grid->block_shape);
  block->warp_count = align_up(block->thread_count, WARP_SIZE) / WARP_SIZE;
  block->prepared_fibers = 0;
  memset(block->pinned, 0, sizeof block->pinned);
  return make_room(block, grid->stack_size + grid->code->frame_bound + SERVICE_STACK_SIZE, grid->local_size);
}

static void prepare_fiber(Block *block, uint32_t index) {
  Grid *grid = block->grid;
  uint8_t *local = block->slots + index * block->slot_size + block->stack_room;
  block->fibers[index].block = block;
  block->fibers[index].thread = (Thread){
      .spaces = {.chunks = memory_chunks(),
                 .variables = grid->variables,
                 .shared = block->shared,
                 .local = local,
                 .parameters = grid->parameters,
                 .shared_size = grid->shared_size,
                 .local_size = grid->local_size,
                 .parameters_size = grid->parameters_size},
      .services = &services,
      .stack_floor = (uintptr_t)local - grid->stack_size,
      .ntid = grid->block_shape,
      .nctaid = grid->shape,
      .smid = block->core,
      .nsmid = core_count(),
      .dynamic_smem_size = grid->dynamic_shared_size,
      .gridid = grid->number,
      .grid_workspace = grid->workspace,
  };
}

uint64_t thread_suspend(Thread *thread) {
  Fiber *fiber = fiber_of(thread);
  warp_of(thread)->lanes[lane_of(thread)] = fiber;
  stack_switch(&fiber->place, fiber->block->scheduler);
  return fiber->result;
}

void thread_yield(Thread *thread, bool may_be_waiting) {
  thread->fuel = FULL_FUEL;
  fiber_of(thread)->block->may_be_waiting |= may_be_waiting;
  warp_of(thread)->ready |= 1u << lane_of(thread);
  thread_suspend(thread);
}

static __attribute__((noreturn)) void abandon(Thread *thread) {
  thread_suspend(thread);
  __builtin_unreachable();
}

static void retire(Block *block, Thread *thread) {
  Warp *warp = warp_of(thread);
  warp->live &= ~(1u << lane_of(thread));
  if (!warp->live || warp->meeting || warp->at_barrier) warp_lost_lane(block, warp);
}

void thread_exit(Thread *thread) {
  retire(fiber_of(thread)->block, thread);
  abandon(thread);
}

void thread_stop(Thread *thread, CUresult error) {
  grid_fail(fiber_of(thread)->block->grid, error);
  abandon(thread);
}

static void step(Triple *position, Triple shape) {
  if (++position->x < shape.x) return;
  position->x = 0;
  if (++position->y < shape.y) return;
  position->y = 0;
  position->z++;
}

static void run_threads(void *fiber) {
  Thread *thread = &((Fiber *)fiber)->thread;
  Block *block = ((Fiber *)fiber)->block;
  const CompiledKernel *code = block->grid->code;
  thread->ctaid = block->id;
  while (block->started_count < block->thread_count) {
    thread->rank = block->started_count++;
    thread->tid.x = block->next_tid.x;
    thread->tid.y = block->next_tid.y;
    thread->tid.z = block->next_tid.z;
    thread->fuel = FULL_FUEL;
    step(&block->next_tid, thread->ntid);
    code->run(thread, 0, 0);
    retire(block, thread);
  }
  abandon(thread);
}

static void start_threads(Block *block) {
  for (uint32_t index = 0; block->started_count < block->thread_count; index++) {
    if (index == block->prepared_fibers) prepare_fiber(block, block->prepared_fibers++);
    Fiber *fiber = &block->fibers[index];
    stack_start(&block->scheduler, fiber->thread.spaces.local, run_threads, fiber);
  }
}

// Gives each thread that is ready a turn. False if there was none.
static bool run_round(Block *block) {
  bool any = false;
  FOR_EACH_BIT(index, block->live_warps) {
    Warp *warp = &block->warps[index];
    if (warp->converging) warp_settle(warp);
    FOR_EACH_BIT(lane, warp->ready) {
      warp->ready &= ~(1u << lane);
      stack_switch(&block->scheduler, warp->lanes[lane]->place);
      any = true;
    }
  }
  return any;
}

static uint32_t first_bits(uint32_t count) { return count < 32 ? (1u << count) - 1 : ~0u; }

void block_run(Block *block, Triple id) {
  Grid *grid = block->grid;
  block->id = id;
  block->next_tid = (Triple){0};
  block->started_count = 0;
  block->live_warps = first_bits(block->warp_count);
  memset(block->barriers, 0, sizeof block->barriers);
  // Cooperative groups expect their part to be zero, and no result should depend on the block before.
  memset(block->shared, 0, grid->shared_size);
  for (uint32_t index = 0; index < block->warp_count; index++) {
    memset(&block->warps[index], 0, offsetof(Warp, lanes));
    block->warps[index].live = first_bits(block->thread_count - index * WARP_SIZE);
  }

  start_threads(block);
  for (uint32_t waiting_rounds = 0; block->live_warps && !grid->failure;) {
    block->may_be_waiting = false;
    if (!run_round(block) && grid_fail(grid, CUDA_ERROR_LAUNCH_FAILED))
      report("the kernel %s is deadlocked: its threads wait for each other at different barriers.",
             grid->name);
    if (block->may_be_waiting && ++waiting_rounds % ROUNDS_BEFORE_WIDENING == 0) grid_widen(grid);
  }
}
