#include "services.h"

#include "arrays/textures.h"
#include "heap.h"
#include "memory.h"
#include "pinned.h"
#include "print.h"
#include "warp.h"

static __attribute__((noreturn)) void fail(Thread *thread, Fault fault) {
  static const CUresult errors[] = {
      [FAULT_ILLEGAL_ADDRESS] = CUDA_ERROR_ILLEGAL_ADDRESS,
      [FAULT_MISALIGNED_ADDRESS] = CUDA_ERROR_MISALIGNED_ADDRESS,
      [FAULT_STACK_OVERFLOW] = CUDA_ERROR_ILLEGAL_ADDRESS,  // as on a GPU
      [FAULT_INVALID_PC] = CUDA_ERROR_INVALID_PC,
      [FAULT_TRAP] = CUDA_ERROR_LAUNCH_FAILED,
  };
  Grid *grid = fiber_of(thread)->block->grid;
  if (grid_fail(grid, errors[fault]) && fault == FAULT_STACK_OVERFLOW)
    report("the kernel %s ran out of stack. Raise cudaLimitStackSize if it should go so deep.", grid->name);
  thread_stop(thread, errors[fault]);
}

static bool is_pinned(Block *block, uint64_t address, uint32_t size) {
  for (uint32_t index = 0; index < REMEMBERED_RANGES; index++)
    if (range_holds(&block->pinned[index], address, size)) return true;
  Range range = pinned_range(address, size);
  block->pinned[block->pinned_count++ % REMEMBERED_RANGES] = range;
  return range.size;
}

static uint8_t *within(uint8_t *start, uint64_t limit, uint64_t offset, uint32_t size) {
  return offset + size <= limit ? start + offset : NULL;
}

uint8_t *thread_bytes(Thread *thread, uint64_t address, uint32_t size, Access access) {
  const Spaces *spaces = &thread->spaces;
  uint64_t offset = address % WINDOW_SIZE;
  switch (address - offset) {
    case LOCAL_WINDOW:
      return within(spaces->local, spaces->local_size, offset, size);
    case SHARED_WINDOW:
      return within(spaces->shared, spaces->shared_size, offset, size);
    case PARAMETER_WINDOW:
      return access == ACCESS_READ ? within(spaces->parameters, spaces->parameters_size, offset, size) : NULL;
  }
  bool allowed = memory_allows(address, size, access) || is_pinned(fiber_of(thread)->block, address, size);
  return allowed ? (uint8_t *)address : NULL;
}

static uint8_t *resolve(Thread *thread, uint64_t address, uint32_t size, Access access) {
  if (address & (size - 1)) fail(thread, FAULT_MISALIGNED_ADDRESS);
  uint8_t *bytes = thread_bytes(thread, address, size, access);
  if (!bytes) fail(thread, FAULT_ILLEGAL_ADDRESS);
  return bytes;
}

static void release(Thread *thread, uint64_t address) {
  if (address && !heap_release(address)) fail(thread, FAULT_TRAP);
}

const Services services = {
    .fail = fail,
    .exit = thread_exit,
    .yield = thread_yield,
    .resolve = resolve,
    .barrier = warp_barrier,
    .meet = warp_meet,
    .converge = warp_converge,
    .nanoseconds = nanoseconds,
    .print = print_formatted,
    .fail_assertion = print_failed_assertion,
    .allocate = heap_allocate,
    .release = release,
    .read_texture = texture_read,
    .query_texture = texture_query,
    .locate_in_surface = surface_locate,
};
