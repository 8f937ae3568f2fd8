#include "arena.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "memory.h"
#include "ranges.h"

enum { MIN_ALIGNMENT = 256, STAGGERED_VGPUS = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Ranges blocks;
static uint64_t first, open_end;  // chunks between them are readable and writable

bool arena_start(void) {
  // A program tells its vGPUs' variables apart by their addresses.
  const char *vgpu = getenv("GPUPOOL_CPU_VGPU");
  first = open_end =
      ARENA_START + (vgpu ? strtoul(vgpu, NULL, 10) % STAGGERED_VGPUS : 0) * (WINDOW_SIZE / STAGGERED_VGPUS);
  uint64_t start = map_pages(ARENA_START, WINDOWS_END - ARENA_START, CHUNK_SIZE, PROT_NONE);
  if (start && start != ARENA_START) errno = EADDRINUSE;
  return start == ARENA_START;
}

static uint64_t first_fit(uint64_t size, uint64_t alignment) {
  uint64_t start = first;
  for (size_t index = 0; index < blocks.count && start + size > blocks.items[index].start; index++)
    start = align_up(blocks.items[index].start + blocks.items[index].size, alignment);
  return start + size <= ARENA_START + WINDOW_SIZE ? start : 0;
}

static bool open_up_to(uint64_t address) {
  uint64_t end = align_up(address, CHUNK_SIZE);
  if (end <= open_end) return true;
  if (mprotect((void *)open_end, end - open_end, PROT_READ | PROT_WRITE) != 0) return false;
  memory_set_access(open_end, end - open_end, ACCESS_READ | ACCESS_WRITE);
  open_end = end;
  return true;
}

uint64_t arena_allocate(uint64_t size, uint64_t alignment) {
  if (!memory_charge(size)) return 0;
  pthread_mutex_lock(&lock);
  uint64_t start = first_fit(size, alignment > MIN_ALIGNMENT ? alignment : MIN_ALIGNMENT);
  uint64_t fresh = open_end;
  if (start && open_up_to(start + size) && ranges_add(&blocks, (Range){.start = start, .size = size})) {
    if (start < fresh) memset((void *)start, 0, size < fresh - start ? size : fresh - start);
  } else {
    start = 0;
    memory_refund(size);
  }
  pthread_mutex_unlock(&lock);
  return start;
}

void arena_release(uint64_t start) {
  pthread_mutex_lock(&lock);
  Range *block = ranges_starting_at(&blocks, start);
  memory_refund(block->size);
  ranges_remove(&blocks, block);
  Range *last = blocks.count ? &blocks.items[blocks.count - 1] : NULL;
  uint64_t end = last ? align_up(last->start + last->size, CHUNK_SIZE) : first;
  if (end < open_end) clear_pages(end, open_end - end);
  open_end = end;
  pthread_mutex_unlock(&lock);
}
