#include "places.h"

CUresult place_find(Vgpu *vgpu, CUdeviceptr start, size_t size, Place *place) {
  (void)vgpu;
  Allocation allocation;
  TRY(address_find(start, size, &allocation));
  *place = (Place){is_on_device(&allocation) ? allocation.context->vgpu : NULL, start,
                   allocation.type == MEMORY_PINNED};
  return CUDA_SUCCESS;
}

CUresult place_for_kernels(Vgpu *vgpu, CUdeviceptr start, size_t size, CUdeviceptr *address) {
  *address = start;
  return address_check(vgpu, start, size, 1);
}

CUresult place_parameters(Vgpu *vgpu, uint64_t *words, size_t count) {
  return place_look_for_pointers(vgpu, words, count * sizeof *words);
}

CUresult place_look_for_pointers(Vgpu *vgpu, const void *bytes, size_t size) {
  const uint64_t *words = bytes;
  for (size_t i = 0; size <= MAX_PARAMETER_BYTES && i < size / sizeof *words; i++)
    if (words[i] - ARENA < ARENA_SIZE) vgpu->kernels_got_pinned_memory = true;
  return CUDA_SUCCESS;
}
