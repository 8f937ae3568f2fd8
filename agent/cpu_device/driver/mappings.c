// Virtual memory: reserved addresses, and the blocks of memory that are mapped into them.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "memory.h"
#include "queue.h"
#include "ranges.h"

// A block lives until its handle is released and its last mapping is gone.
typedef struct {
  int file;
  uint64_t size;
  _Atomic unsigned references;
} Backing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Ranges reservations, mappings;

static bool is_whole_chunks(uint64_t size) { return size && size % CHUNK_SIZE == 0; }

static bool is_the_device(const CUmemLocation *location) {
  return location->type == CU_MEM_LOCATION_TYPE_DEVICE && location->id == 0;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr wanted,
                             unsigned long long flags) {
  TRY(context_health());
  REQUIRE_VALID(address && is_whole_chunks(size) && !(alignment & (alignment - 1)) && flags == 0);
  uint64_t start = map_pages(wanted, size, alignment > CHUNK_SIZE ? alignment : CHUNK_SIZE, PROT_NONE);
  REQUIRE(start, CUDA_ERROR_OUT_OF_MEMORY);
  pthread_mutex_lock(&lock);
  bool added = ranges_add(&reservations, (Range){.start = start, .size = size});
  pthread_mutex_unlock(&lock);
  if (!added) {
    munmap((void *)start, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *address = start;
  return CUDA_SUCCESS;
}

static void drop(Backing *backing) {
  if (--backing->references) return;
  memory_refund(backing->size);
  free(backing);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
  TRY(context_health());
  REQUIRE_VALID(handle && is_whole_chunks(size) && properties && flags == 0);
  REQUIRE_VALID(properties->type == CU_MEM_ALLOCATION_TYPE_PINNED && is_the_device(&properties->location));
  REQUIRE(memory_charge(size), CUDA_ERROR_OUT_OF_MEMORY);
  int file = memfd_create("gpupool-cpu-device", MFD_CLOEXEC);
  Backing *backing = file >= 0 && ftruncate(file, size) == 0 ? malloc(sizeof *backing) : NULL;
  if (!backing) {
    if (file >= 0) close(file);
    memory_refund(size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *backing = (Backing){file, size, 1};
  *handle = (uintptr_t)backing;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  TRY(context_health());
  REQUIRE_VALID(handle);
  close(((Backing *)handle)->file);
  drop((Backing *)handle);
  return CUDA_SUCCESS;
}

static CUresult map_locked(uint64_t start, uint64_t size, Backing *backing) {
  REQUIRE_VALID(ranges_holding(&reservations, start, size) && !ranges_overlapping(&mappings, start, size));
  void *pages = mmap((void *)start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, backing->file, 0);
  if (pages == MAP_FAILED || !ranges_add(&mappings, (Range){start, size, backing})) {
    clear_pages(start, size);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  backing->references++;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr start, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  TRY(context_health());
  Backing *backing = (Backing *)handle;
  REQUIRE_VALID(backing && is_whole_chunks(start) && is_whole_chunks(size) && flags == 0);
  REQUIRE(offset == 0 && size == backing->size, CUDA_ERROR_NOT_SUPPORTED);
  pthread_mutex_lock(&lock);
  CUresult status = map_locked(start, size, backing);
  pthread_mutex_unlock(&lock);
  return status;
}

static bool is_whole_mappings(uint64_t start, uint64_t size) {
  for (Range *mapping; size; start += mapping->size, size -= mapping->size) {
    mapping = ranges_starting_at(&mappings, start);
    if (!mapping || mapping->size > size) return false;
  }
  return true;
}

CUresult cuMemSetAccess(CUdeviceptr start, size_t size, const CUmemAccessDesc *wishes, size_t count) {
  _Static_assert((ACCESS_READ | ACCESS_WRITE) == (int)CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
                 "flags are kept as given");
  TRY(context_health());
  REQUIRE_VALID(size && wishes && count == 1 && is_the_device(&wishes->location));
  REQUIRE_VALID(wishes->flags <= CU_MEM_ACCESS_FLAGS_PROT_READ ||
                wishes->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  pthread_mutex_lock(&lock);
  bool mapped = is_whole_mappings(start, size);
  if (mapped) memory_set_access(start, size, wishes->flags);
  pthread_mutex_unlock(&lock);
  return mapped ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

typedef struct {
  uint64_t start, size;
  bool done;
} Unmapping;

static void unmap(void *argument) {
  Unmapping *request = argument;
  pthread_mutex_lock(&lock);
  request->done = is_whole_mappings(request->start, request->size);
  if (request->done) {
    clear_pages(request->start, request->size);
    for (Range *mapping; (mapping = ranges_overlapping(&mappings, request->start, request->size));) {
      drop(mapping->owner);
      ranges_remove(&mappings, mapping);
    }
  }
  pthread_mutex_unlock(&lock);
}

CUresult cuMemUnmap(CUdeviceptr start, size_t size) {
  TRY(context_health());
  REQUIRE_VALID(size);
  Unmapping request = {.start = start, .size = size};
  queue_call(unmap, &request);
  return request.done ? context_health() : CUDA_ERROR_INVALID_VALUE;
}
