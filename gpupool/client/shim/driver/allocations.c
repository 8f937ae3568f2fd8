#include "allocations.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/pinned.h"
#include "graphs/capture.h"
#include "private.h"
#include "visible.h"
#include "waits.h"

// Portable, mapped, write-combined.
#define HOST_ALLOC_FLAGS 7
#define HOST_ALLOC_MAPPED 2

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  Context *context;
  TRY(context_current(&context));
  TRY(capture_allows_unsafe_call());
  return address && size ? heap_allocate(context, size, address) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  Context *context;
  Allocation allocation;
  TRY(context_current(&context));
  if (!address) return vgpu_failure(context->vgpu);
  TRY(address_find(address, 1, &allocation));
  if (allocation.type != MEMORY_DEVICE || allocation.range.start != address) return CUDA_ERROR_INVALID_VALUE;
  TRY(capture_allows_unsafe_call());
  TRY(wait_for_device(allocation.context->vgpu));
  return (allocation.release ?: heap_free)(address);
}

void allocations_end_context(Context *context) {
  size_t count;
  Allocation *all = address_list(&count);
  for (Allocation *each = all; each < all + count; each++) {
    if (each->context != context) continue;
    if (each->type == MEMORY_DEVICE) heap_free(each->range.start);
    if (each->type == MEMORY_PINNED) pinned_free((void *)each->range.start);
  }
  free(all);
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total) {
  Context *context;
  TRY(context_current(&context));
  ENTER(channel, context->vgpu);
  return send_gpMemoryInfo(&channel->caller, available, total);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size, CUdeviceptr address) {
  Context *context;
  Allocation allocation;
  TRY(context_current(&context));
  if (address_find(address, 1, &allocation) || allocation.type == MEMORY_PAGEABLE)
    return CUDA_ERROR_NOT_FOUND;
  if (start) *start = allocation.range.start;
  if (size) *size = allocation.range.size;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags) {
  Context *context;
  TRY(context_current(&context));
  if (!address || flags & ~HOST_ALLOC_FLAGS) return CUDA_ERROR_INVALID_VALUE;
  *address = NULL;
  return size ? pinned_allocate(context, size, flags, address) : CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **address, size_t size) { return cuMemHostAlloc(address, size, 0); }

CUresult cuMemFreeHost(void *address) {
  Context *context;
  TRY(context_current(&context));
  return address ? pinned_free(address) : CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned *flags, void *address) {
  Context *context;
  Allocation allocation;
  TRY(context_current(&context));
  TRY(address_find((uint64_t)address, 1, &allocation));
  if (!flags || allocation.type != MEMORY_PINNED) return CUDA_ERROR_INVALID_VALUE;
  *flags = allocation.flags | HOST_ALLOC_MAPPED;  // with unified addresses, CUDA always adds it
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *answer, CUpointer_attribute attribute, CUdeviceptr address) {
  Allocation allocation;
  TRY(address_find(address, 1, &allocation));
  if (!answer || allocation.type == MEMORY_PAGEABLE) return CUDA_ERROR_INVALID_VALUE;
  bool on_device = is_on_device(&allocation);
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      *(CUcontext *)answer = allocation.context->handle;
      break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *(unsigned *)answer = on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
      break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      if (on_device) return CUDA_ERROR_INVALID_VALUE;
      // fall through
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      *(CUdeviceptr *)answer = address;
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      *(unsigned *)answer = 0;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      *(int *)answer = device_ordinal(allocation.context->vgpu);
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      *(CUdeviceptr *)answer = allocation.range.start;
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      *(size_t *)answer = allocation.range.size;
      break;
    default:
      return NOT_SERVED("this attribute of cuPointerGetAttribute");
  }
  return CUDA_SUCCESS;
}
