#include "heap.h"

#include <pthread.h>
#include <stdlib.h>

#include "memory.h"

enum { UNIT = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUdeviceptr base;
static uint64_t unit_count;
// For each unit, the length of the allocation that starts there. Kernels cannot reach this to damage it.
static uint64_t *lengths;
// The search goes on from the end of the last allocation, which is never inside another.
static uint64_t next_unit;

bool heap_exists(void) {
  pthread_mutex_lock(&lock);
  bool exists = base;
  pthread_mutex_unlock(&lock);
  return exists;
}

static bool create(void) {
  uint64_t count = context_limit(CU_LIMIT_MALLOC_HEAP_SIZE) / UNIT;
  lengths = count ? calloc(count, sizeof *lengths) : NULL;
  if (lengths && memory_allocate(&base, count * UNIT) == CUDA_SUCCESS)
    unit_count = count;
  else
    free(lengths);
  return base;
}

static uint64_t claim_from(uint64_t start, uint64_t length) {
  for (uint64_t unit = start; unit < unit_count;) {
    if (lengths[unit]) {
      start = unit += lengths[unit];
    } else if (++unit - start == length) {
      lengths[start] = length;
      next_unit = unit;
      return base + start * UNIT;
    }
  }
  return 0;
}

uint64_t heap_allocate(uint64_t size) {
  uint64_t length = size ? (size - 1) / UNIT + 1 : 1, address = 0;
  pthread_mutex_lock(&lock);
  if ((base || create()) && length <= unit_count) {
    address = claim_from(next_unit, length);
    if (!address) address = claim_from(0, length);
  }
  pthread_mutex_unlock(&lock);
  return address;
}

bool heap_release(uint64_t address) {
  pthread_mutex_lock(&lock);
  uint64_t unit = (address - base) / UNIT;
  bool allocated = address % UNIT == 0 && unit < unit_count && lengths[unit];
  if (allocated) lengths[unit] = 0;
  pthread_mutex_unlock(&lock);
  return allocated;
}
