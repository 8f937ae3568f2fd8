#include "grid.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "block.h"
#include "queue.h"

// Programs written for a GPU take for granted that a small grid runs all at once, however few cores there
// are.
enum { MIN_RESIDENT_BLOCKS = 64 };

// The queue's own thread is the first worker. The others sleep until a grid has a seat for them.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t seat_offered = PTHREAD_COND_INITIALIZER, all_left = PTHREAD_COND_INITIALIZER;
static Grid *running;
static uint32_t extra_workers, free_seats, taken_seats;

bool grid_fail(Grid *grid, CUresult error) {
  return atomic_compare_exchange_strong(&grid->failure, &(CUresult){CUDA_SUCCESS}, error);
}

static void run_blocks(Grid *grid, uint32_t worker) {
  static _Thread_local Block *block;
  if (!block) block = block_create(worker % core_count());
  if (!block || !block_prepare(block, grid)) {
    grid_fail(grid, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    return;
  }
  Triple shape = grid->shape;
  for (uint64_t index; !grid->failure && (index = grid->next_block++) < volume(shape);)
    block_run(block, (Triple){index % shape.x, index / shape.x % shape.y, index / shape.x / shape.y});
}

static void *work(void *worker) {
  pthread_mutex_lock(&lock);
  for (;;) {
    while (!free_seats) pthread_cond_wait(&seat_offered, &lock);
    free_seats--;
    taken_seats++;
    pthread_mutex_unlock(&lock);
    run_blocks(running, (uintptr_t)worker);
    pthread_mutex_lock(&lock);
    if (--taken_seats == 0) pthread_cond_signal(&all_left);
  }
  return NULL;
}

static void offer_seat(void) {
  if (free_seats + taken_seats == extra_workers) {
    if (!start_thread(work, (void *)(uintptr_t)(extra_workers + 1))) return;
    extra_workers++;
  }
  free_seats++;
  pthread_cond_signal(&seat_offered);
}

void grid_widen(Grid *grid) {
  if (grid->next_block < volume(grid->shape)) {
    uint32_t most = grid->resident_blocks > MIN_RESIDENT_BLOCKS ? grid->resident_blocks : MIN_RESIDENT_BLOCKS;
    pthread_mutex_lock(&lock);
    if (!free_seats && 1 + taken_seats < most) offer_seat();
    pthread_mutex_unlock(&lock);
  }
  sched_yield();
}

CUresult grid_run(Grid *grid) {
  static uint64_t launch_count;
  grid->number = ++launch_count;
  pthread_mutex_lock(&lock);
  running = grid;
  uint64_t workers =
      grid->workspace || volume(grid->shape) < core_count() ? volume(grid->shape) : core_count();
  while (--workers) offer_seat();
  pthread_mutex_unlock(&lock);

  run_blocks(grid, 0);

  pthread_mutex_lock(&lock);
  for (free_seats = 0; taken_seats; free_seats = 0) pthread_cond_wait(&all_left, &lock);
  pthread_mutex_unlock(&lock);
  if (grid->printed) fflush(stdout);
  return grid->failure;
}
