#include "memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "queue.h"
#include "ranges.h"

#define ADDRESS_LIMIT (CHUNK_COUNT * CHUNK_SIZE)
#define UNTOUCHED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static uint8_t *chunks;
static uint64_t total;
static _Atomic uint64_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Ranges allocations;

bool memory_start(uint64_t size) {
  total = size;
  chunks = (uint8_t *)map_pages(0, CHUNK_COUNT, CHUNK_SIZE, PROT_READ | PROT_WRITE);
  if (chunks) madvise(chunks, CHUNK_COUNT, MADV_NOHUGEPAGE);
  return chunks;
}

uint64_t memory_total(void) { return total; }

bool memory_charge(uint64_t size) {
  uint64_t before = used;
  do {
    if (size > total - before) return false;
  } while (!atomic_compare_exchange_weak(&used, &before, before + size));
  return true;
}

void memory_refund(uint64_t size) { used -= size; }

CUresult cuMemGetInfo_v2(size_t *free_size, size_t *total_size) {
  TRY(context_ready());
  if (free_size) *free_size = total - used;
  if (total_size) *total_size = total;
  return CUDA_SUCCESS;
}

const uint8_t *memory_chunks(void) { return chunks; }

void memory_set_access(uint64_t start, uint64_t size, uint8_t access) {
  uint64_t first = start / CHUNK_SIZE;
  memset(chunks + first, access, align_up(start + size, CHUNK_SIZE) / CHUNK_SIZE - first);
}

bool memory_allows(uint64_t start, uint64_t size, Access access) {
  if (start >= ADDRESS_LIMIT || size > ADDRESS_LIMIT - start) return false;
  for (uint64_t chunk = start / CHUNK_SIZE; chunk * CHUNK_SIZE < start + size; chunk++)
    if (!(chunks[chunk] & access)) return false;
  return true;
}

uint64_t map_pages(uint64_t wanted, uint64_t size, uint64_t alignment, int protection) {
  if (size >= ADDRESS_LIMIT || alignment >= ADDRESS_LIMIT) return 0;
  if (wanted && wanted % alignment == 0) {
    void *pages = mmap((void *)wanted, size, protection, UNTOUCHED, -1, 0);
    if (pages == (void *)wanted) return wanted;
    if (pages != MAP_FAILED) munmap(pages, size);
  }
  char *pages = mmap(NULL, size + alignment, protection, UNTOUCHED, -1, 0);
  if (pages == MAP_FAILED) return 0;
  uint64_t lead = -(uint64_t)pages % alignment;
  if (lead) munmap(pages, lead);
  munmap(pages + lead + size, alignment - lead);
  return (uint64_t)pages + lead;
}

void clear_pages(uint64_t start, uint64_t size) {
  memory_set_access(start, size, 0);
  mmap((void *)start, size, PROT_NONE, UNTOUCHED | MAP_FIXED, -1, 0);
}

CUresult memory_allocate(CUdeviceptr *address, uint64_t size) {
  REQUIRE(memory_charge(size), CUDA_ERROR_OUT_OF_MEMORY);
  uint64_t extent = align_up(size, CHUNK_SIZE);
  uint64_t start = map_pages(0, extent, CHUNK_SIZE, PROT_READ | PROT_WRITE);
  pthread_mutex_lock(&lock);
  bool added = start && ranges_add(&allocations, (Range){.start = start, .size = size});
  pthread_mutex_unlock(&lock);
  if (!added) {
    if (start) munmap((void *)start, extent);
    memory_refund(size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  memory_set_access(start, size, ACCESS_READ | ACCESS_WRITE);
  *address = start;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  TRY(context_ready());
  REQUIRE_VALID(address && size);
  return memory_allocate(address, size);
}

static void discard(void *argument) {
  Range *range = argument;
  memory_set_access(range->start, range->size, 0);
  munmap((void *)range->start, align_up(range->size, CHUNK_SIZE));
  memory_refund(range->size);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  TRY(context_ready());
  if (!address) return CUDA_SUCCESS;
  pthread_mutex_lock(&lock);
  Range *found = ranges_starting_at(&allocations, address), range = found ? *found : (Range){0};
  if (found) ranges_remove(&allocations, found);
  pthread_mutex_unlock(&lock);
  REQUIRE_VALID(range.size);
  queue_call(discard, &range);
  return context_health();
}
