#include "host_memory.h"

#include <sys/mman.h>

#include "core/mirrors/mirrors.h"
#include "core/pinned.h"
#include "core/places.h"
#include "graphs/capture.h"
#include "private.h"
#include "waits.h"

enum { PORTABLE = 1, MAPPED = 2, WRITE_COMBINED = 4, IO_MEMORY = 4, READ_ONLY = 8 };

CUresult host_memory_free(uint64_t start, MemoryType type) {
  Allocation allocation;
  if (address_find(start, 1, &allocation) || allocation.type != type || allocation.range.start != start)
    return CUDA_ERROR_INVALID_VALUE;
  wait_for_other_devices(NULL);
  if (type == MEMORY_PINNED) {
    TRY(pinned_free((void *)start));
  } else {
    TRY(address_remove(start, type, &allocation));
    mirrors_remove(start);
  }
  return vgpu_failure(allocation.context->vgpu);
}

// Memory that is declared to be for kernels is mirrored from the start, however its address gets to them.
static CUresult map_if_asked(Context *context, void *address, MemoryType type, unsigned flags) {
  CUdeviceptr there;
  CUresult result =
      flags & MAPPED ? place_for_kernels(context->vgpu, (uint64_t)address, 1, &there) : CUDA_SUCCESS;
  if (result) host_memory_free((uint64_t)address, type);
  return result;
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags) {
  Context *context;
  TRY(context_current(&context));
  if (!address || flags & ~(PORTABLE | MAPPED | WRITE_COMBINED)) return CUDA_ERROR_INVALID_VALUE;
  TRY(capture_allows_unsafe_call());
  *address = NULL;
  if (!size) return CUDA_SUCCESS;
  TRY(pinned_allocate(context, size, flags, address));
  return map_if_asked(context, *address, MEMORY_PINNED, flags);
}

CUresult cuMemAllocHost_v2(void **address, size_t size) { return cuMemHostAlloc(address, size, 0); }

CUresult cuMemFreeHost(void *address) {
  Context *context;
  TRY(context_current(&context));
  if (!address) return CUDA_SUCCESS;
  TRY(capture_allows_unsafe_call());
  return host_memory_free((uint64_t)address, MEMORY_PINNED);
}

static bool is_mapped(uint64_t start, size_t size) {
  uint64_t lead = start % MIRROR_PAGE;
  return size <= UINT64_MAX - start && msync((void *)(start - lead), lead + size, MS_ASYNC) == 0;
}

// Nothing is done to the memory itself, so its neighbours come to no harm.
CUresult cuMemHostRegister_v2(void *address, size_t size, unsigned flags) {
  Context *context;
  uint64_t start = (uint64_t)address;
  TRY(context_current(&context));
  if (!address || !size || flags & ~(PORTABLE | MAPPED | IO_MEMORY | READ_ONLY))
    return CUDA_ERROR_INVALID_VALUE;
  if (flags & IO_MEMORY) return NOT_SERVED("registering I/O memory");
  if (address_is_reserved(start) || !is_mapped(start, size)) return CUDA_ERROR_INVALID_VALUE;
  TRY(vgpu_failure(context->vgpu));
  CUresult result =
      address_add((Allocation){{start, size}, MEMORY_REGISTERED, context, .flags = flags & ~READ_ONLY});
  TRY(result == CUDA_ERROR_ALREADY_MAPPED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : result);
  return map_if_asked(context, address, MEMORY_REGISTERED, flags);
}

CUresult cuMemHostUnregister(void *address) {
  Context *context;
  Allocation allocation;
  TRY(context_current(&context));
  if (address_is_reserved((uint64_t)address)) return CUDA_ERROR_INVALID_VALUE;
  TRY(address_find((uint64_t)address, 1, &allocation));
  if (allocation.type == MEMORY_PAGEABLE) return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
  return host_memory_free((uint64_t)address, MEMORY_REGISTERED);
}

CUresult cuMemHostGetFlags(unsigned *flags, void *address) {
  Context *context;
  Allocation allocation;
  TRY(context_current(&context));
  TRY(address_find((uint64_t)address, 1, &allocation));
  if (!flags || !is_page_locked(&allocation)) return CUDA_ERROR_INVALID_VALUE;
  *flags = allocation.flags | MAPPED;  // with unified addresses, CUDA always adds it
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *there, void *address, unsigned flags) {
  Context *context;
  Allocation allocation;
  TRY(context_current(&context));
  TRY(address_find((uint64_t)address, 1, &allocation));
  if (!there || flags || allocation.type == MEMORY_PAGEABLE || is_on_device(&allocation))
    return CUDA_ERROR_INVALID_VALUE;
  TRY(place_for_kernels(context->vgpu, (uint64_t)address, 1, there));
  mirrors_note_address_given((uint64_t)address);
  return CUDA_SUCCESS;
}
