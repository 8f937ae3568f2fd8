#include "allocations.h"

#include <stdlib.h>

#include "advice.h"
#include "core/heap.h"
#include "graphs/capture.h"
#include "host_memory.h"
#include "pools/pools.h"
#include "waits.h"

#define ATTACH_GLOBAL 1
#define ATTACH_HOST 2

CUresult allocation_place(Allocation *allocation) {
  CUresult result = heap_place(allocation);
  if (result != CUDA_ERROR_OUT_OF_MEMORY || !pools_give_back(allocation->context->vgpu)) return result;
  return heap_place(allocation);
}

static CUresult allocate(CUdeviceptr *address, Allocation allocation) {
  TRY(context_current(&allocation.context));
  TRY(capture_allows_unsafe_call());
  if (!address || !allocation.range.size) return CUDA_ERROR_INVALID_VALUE;
  TRY(allocation_place(&allocation));
  *address = allocation.range.start;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  return allocate(address, (Allocation){.range.size = size, .type = MEMORY_DEVICE});
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
  if (flags != ATTACH_GLOBAL && flags != ATTACH_HOST) return CUDA_ERROR_INVALID_VALUE;
  return allocate(
      address, (Allocation){.range.size = size, .type = MEMORY_MANAGED, .release = advice_free_with_memory});
}

CUresult allocation_find_freeable(CUdeviceptr address, Allocation *allocation) {
  TRY(address_find(address, 1, allocation));
  bool is_in_heap = allocation->type == MEMORY_DEVICE || allocation->type == MEMORY_MANAGED;
  return is_in_heap && allocation->range.start == address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  Context *context;
  Allocation allocation;
  TRY(context_current(&context));
  if (!address) return vgpu_failure(context->vgpu);
  TRY(allocation_find_freeable(address, &allocation));
  TRY(capture_allows_unsafe_call());
  TRY(wait_for_device(allocation.context->vgpu));
  if (allocation.type == MEMORY_MANAGED) wait_for_other_devices(allocation.context->vgpu);
  return (allocation.release ?: heap_free)(address);
}

void allocations_end_context(Context *context) {
  size_t count;
  Allocation *all = address_list(&count);
  for (Allocation *each = all; each < all + count; each++) {
    if (each->context != context) continue;
    if (each->type == MEMORY_DEVICE || each->type == MEMORY_MANAGED)
      (each->release ?: heap_free)(each->range.start);
    if (is_page_locked(each)) host_memory_free(each->range.start, each->type);
  }
  free(all);
  pools_give_back(context->vgpu);
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
  Context *context;
  TRY(context_current(&context));
  ENTER(channel, context->vgpu);
  return send_gpMemoryInfo(&channel->caller, available, total);
}
