#include "pinned.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory.h"
#include "queue.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// A range that the driver allocated is its own owner. A registered one has none.
static Ranges pinned;

Range pinned_range(uint64_t start, uint64_t size) {
  pthread_mutex_lock(&lock);
  Range *found = ranges_holding(&pinned, start, size), range = found ? *found : (Range){0};
  pthread_mutex_unlock(&lock);
  return range;
}

static CUresult pin(Range range) {
  pthread_mutex_lock(&lock);
  CUresult status = CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  if (!ranges_overlapping(&pinned, range.start, range.size))
    status = ranges_add(&pinned, range) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  pthread_mutex_unlock(&lock);
  return status;
}

// Sets the size in its argument if there is a range with that start and owner.
static void unpin(void *argument) {
  Range *wanted = argument;
  pthread_mutex_lock(&lock);
  Range *found = ranges_starting_at(&pinned, wanted->start);
  if (found && found->owner == wanted->owner) {
    wanted->size = found->size;
    ranges_remove(&pinned, found);
  }
  pthread_mutex_unlock(&lock);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned int flags) {
  const unsigned known_flags = 7;  // portable, mapped, write-combined
  TRY(context_ready());
  REQUIRE_VALID(pointer && !(flags & ~known_flags));
  *pointer = NULL;
  if (!size) return CUDA_SUCCESS;
  void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  CUresult status = pin((Range){(uintptr_t)pages, size, pages});
  if (status == CUDA_SUCCESS)
    *pointer = pages;
  else
    munmap(pages, size);
  return status;
}

CUresult cuMemFreeHost(void *pointer) {
  TRY(context_ready());
  if (!pointer) return CUDA_SUCCESS;
  Range range = {.start = (uintptr_t)pointer, .owner = pointer};
  queue_call(unpin, &range);
  REQUIRE_VALID(range.size);
  munmap(pointer, range.size);
  return context_health();
}

static bool is_mapped(uint64_t start, uint64_t size) {
  uint64_t lead = start % sysconf(_SC_PAGESIZE);
  return size <= UINT64_MAX - start && msync((void *)(start - lead), lead + size, MS_ASYNC) == 0;
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned int flags) {
  const unsigned served_flags = 3, known_flags = 15;  // portable and mapped; I/O memory and read-only too
  uint64_t start = (uintptr_t)pointer;
  TRY(context_ready());
  REQUIRE_VALID(size && !(flags & ~known_flags) && is_mapped(start, size) &&
                !memory_allows(start, 1, ACCESS_READ));
  REQUIRE(!(flags & ~served_flags), CUDA_ERROR_NOT_SUPPORTED);
  return pin((Range){.start = start, .size = size});
}

CUresult cuMemHostUnregister(void *pointer) {
  TRY(context_ready());
  REQUIRE_VALID(pointer);
  Range range = {.start = (uintptr_t)pointer};
  queue_call(unpin, &range);
  return range.size ? context_health() : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}
