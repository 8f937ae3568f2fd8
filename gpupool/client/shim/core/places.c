#include "places.h"

#include <string.h>

#include "mirrors/mirrors.h"

CUresult place_find(Vgpu *vgpu, CUdeviceptr start, size_t size, Place *place) {
  Allocation allocation;
  TRY(address_find(start, size, &allocation));
  *place = (Place){NULL, start, is_page_locked(&allocation)};
  if (is_on_device(&allocation))
    place->vgpu = allocation.context->vgpu;
  else if (allocation.type != MEMORY_PAGEABLE && mirrors_locate(vgpu, start, &place->address))
    *place = (Place){vgpu, place->address, false};
  return CUDA_SUCCESS;
}

static CUresult reach(Vgpu *vgpu, const Allocation *allocation, CUdeviceptr start, CUdeviceptr *address) {
  *address = start;
  if (mirrors_locate(vgpu, start, address)) return CUDA_SUCCESS;
  if (!mirrors_has(start))
    TRY(mirrors_add(vgpu, allocation->range, allocation->type));
  else if (allocation->type != MEMORY_PINNED)  // which keeps its address, and may need no replica
    TRY(mirrors_push(vgpu));
  mirrors_locate(vgpu, start, address);
  return CUDA_SUCCESS;
}

CUresult place_for_kernels(Vgpu *vgpu, CUdeviceptr start, size_t size, CUdeviceptr *address) {
  Allocation allocation;
  TRY(address_find(start, size, &allocation));
  if (is_page_locked(&allocation) || allocation.type == MEMORY_MANAGED)
    return reach(vgpu, &allocation, start, address);
  *address = start;
  return address_check(vgpu, start, size, 1);
}

// Where two registered ranges meet, a program that has asked for the second one's address means the first.
static bool ends_the_range_before(uint64_t word, const Allocation *target) {
  Allocation before;
  return target->type == MEMORY_REGISTERED && word == target->range.start &&
         mirrors_address_was_given(word) && !address_find(word - 1, 1, &before) &&
         before.type == MEMORY_REGISTERED;
}

CUresult place_parameters(Vgpu *vgpu, uint64_t *words, size_t count) {
  Allocation target;
  for (size_t i = 0; i < count; i++) {
    if (!address_points_to_host(words[i], &target)) continue;
    bool is_end = words[i] == target.range.start + target.range.size;
    CUdeviceptr there;
    TRY(reach(vgpu, &target, words[i] - is_end, &there));
    if (!ends_the_range_before(words[i], &target)) words[i] = there + is_end;
  }
  return CUDA_SUCCESS;
}

CUresult place_look_for_pointers(Vgpu *vgpu, const void *bytes, size_t size) {
  if (size > MOST_LOOKED_THROUGH || !page_locked_span.count) return CUDA_SUCCESS;
  for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
    uint64_t word;
    memcpy(&word, (const char *)bytes + offset, sizeof word);
    TRY(place_parameters(vgpu, &word, 1));
  }
  return CUDA_SUCCESS;
}
