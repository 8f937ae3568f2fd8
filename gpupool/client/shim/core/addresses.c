#include "addresses.h"

#include <stdlib.h>

static Ranges allocations;
static size_t allocation_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

CUresult address_add(Allocation allocation) {
  Allocation *kept = malloc(sizeof *kept);
  if (!kept) return CUDA_ERROR_OUT_OF_MEMORY;
  *kept = allocation;
  pthread_mutex_lock(&lock);
  bool added = ranges_add(&allocations, &kept->range);
  allocation_count += added;
  pthread_mutex_unlock(&lock);
  if (!added) free(kept);
  return added ? CUDA_SUCCESS : CUDA_ERROR_ALREADY_MAPPED;
}

CUresult address_remove(uint64_t start, MemoryType type, Allocation *removed) {
  pthread_mutex_lock(&lock);
  Allocation *kept = ranges_at(&allocations, start);
  bool found = kept && kept->range.start == start && kept->type == type;
  if (found) {
    *removed = *kept;
    ranges_remove(&allocations, &kept->range);
    allocation_count--;
    free(kept);
  }
  pthread_mutex_unlock(&lock);
  return found ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult address_find(uint64_t start, size_t size, Allocation *found) {
  pthread_mutex_lock(&lock);
  Allocation *kept = ranges_at(&allocations, start);
  *found = kept ? *kept : (Allocation){.type = MEMORY_PAGEABLE};
  pthread_mutex_unlock(&lock);
  if (kept) return range_holds(found->range, start, size) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  bool reserved = (start >= WINDOW_OF(0) && start < ARENA + ARENA_SIZE) || start & ALIAS_BIT;
  return !start || reserved ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult address_check(const Vgpu *vgpu, CUdeviceptr start, size_t count, size_t width) {
  Allocation allocation;
  size_t size;
  if (start % width || __builtin_mul_overflow(count, width, &size)) return CUDA_ERROR_INVALID_VALUE;
  TRY(address_find(start, size, &allocation));
  return is_on_device(&allocation) && allocation.context->vgpu == vgpu ? CUDA_SUCCESS
                                                                       : CUDA_ERROR_INVALID_VALUE;
}

static void append(const Range *range, void *cursor) {
  *(*(Allocation **)cursor)++ = *(const Allocation *)range;
}

Allocation *address_list(size_t *count) {
  pthread_mutex_lock(&lock);
  Allocation *list = calloc(allocation_count + 1, sizeof *list), *end = list;
  if (list) ranges_each(&allocations, append, &end);
  pthread_mutex_unlock(&lock);
  *count = end - list;
  return list;
}
