// Handles of textures and surfaces, kept in GPU memory while others come and go; and the calls about them.
// Runs three ways.
#include <cuda.h>

#include <vector>

#include "check.h"
#include "shown.h"

static const cudaChannelFormatDesc FLOATS = {32, 0, 0, 0, cudaChannelFormatKindFloat};
constexpr int SLOTS = 60;

struct Slot {
  unsigned long long handle;
  bool is_surface, is_orphan;
  float value;
  cudaArray_t array;
};

__global__ void count_wrong(const Slot *slots, int *wrong) {
  Slot slot = slots[blockIdx.x];
  if (!slot.handle || slot.is_orphan) return;
  float found = slot.is_surface ? surf2Dread<float>(slot.handle, 0, 0) : tex2D<float>(slot.handle, 0, 0);
  if (found != slot.value) atomicAdd(wrong, 1);
}

static unsigned chance(unsigned limit) {
  static unsigned seed = 5;
  return ((seed = seed * 1664525 + 1013904223) >> 16) % limit;
}

static void change(Slot &slot) {
  if (slot.handle && !slot.is_orphan && chance(4) == 0) {
    CHECK(cudaFreeArray(slot.array));
    slot.is_orphan = true;
  } else if (slot.handle) {
    CHECK(slot.is_surface ? cudaDestroySurfaceObject(slot.handle) : cudaDestroyTextureObject(slot.handle));
    if (!slot.is_orphan) CHECK(cudaFreeArray(slot.array));
    slot = {};
  } else {
    slot = {0, chance(3) == 0, false, (float)chance(60000)};
    CHECK(cudaMallocArray(&slot.array, &FLOATS, 2, 2, cudaArraySurfaceLoadStore));
    CHECK(cudaMemcpy2DToArray(slot.array, 0, 0, &slot.value, 4, 4, 1, cudaMemcpyHostToDevice));
    cudaResourceDesc resource = {cudaResourceTypeArray, {{slot.array}}};
    cudaTextureDesc sampling = {};
    CHECK(slot.is_surface ? cudaCreateSurfaceObject(&slot.handle, &resource)
                          : cudaCreateTextureObject(&slot.handle, &resource, &sampling, nullptr));
  }
}

static cudaError_t make(cudaResourceDesc resource, cudaTextureDesc sampling = {},
                        const cudaResourceViewDesc *view = nullptr) {
  cudaTextureObject_t texture;
  cudaError_t status = cudaCreateTextureObject(&texture, &resource, &sampling, view);
  if (status) return status;
  cudaResourceDesc its_resource;
  cudaResourceViewDesc its_view = {};
  cudaTextureDesc its;
  CUDA_TEXTURE_DESC for_driver;
  CHECK(cudaGetTextureObjectResourceDesc(&its_resource, texture));
  if (resource.resType == cudaResourceTypeArray)
    EXPECT(its_resource.resType == resource.resType &&
           its_resource.res.array.array == resource.res.array.array);
  CHECK(cudaGetTextureObjectTextureDesc(&its, texture));
  CHECK(cuTexObjectGetTextureDesc(&for_driver, texture));
  status = cudaGetTextureObjectResourceViewDesc(&its_view, texture);
  if (!view || resource.resType != cudaResourceTypeArray)
    its_view = {};  // natively it is then left undefined
  printf(
      "  modes %d %d %d, filter %d, read %d, normalised %d, anisotropy %u, flags %u; view %d: format %d, "
      "width %zu\n",
      its.addressMode[0], its.addressMode[1], its.addressMode[2], its.filterMode, its.readMode,
      its.normalizedCoords, its.maxAnisotropy, for_driver.flags, status, its_view.format, its_view.width);
  return cudaDestroyTextureObject(texture);
}

static cudaResourceDesc array_of(cudaChannelFormatDesc format) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  CHECK(cudaMallocArray(&resource.res.array.array, &format, 4, 4));
  return resource;
}

static cudaResourceDesc linear(void *start, size_t size, cudaChannelFormatDesc format = FLOATS) {
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {start, format, size};
  return resource;
}

static cudaResourceDesc pitched(void *start, size_t width, size_t height, size_t pitch) {
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {start, FLOATS, width, height, pitch};
  return resource;
}

static void make_good_and_bad() {
  char *memory;
  CHECK(cudaMalloc(&memory, 4096));
  cudaResourceDesc floats = array_of(FLOATS), bytes = array_of(cudaCreateChannelDesc<uchar4>()),
                   ints = array_of(cudaCreateChannelDesc<int>()), mipmap = {cudaResourceTypeMipmappedArray};
  CHECK(cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &FLOATS, {4, 4, 0}, 2));
  cudaTextureDesc blended = {{}, cudaFilterModeLinear},
                  fractions = {{}, cudaFilterModePoint, cudaReadModeNormalizedFloat};
  cudaTextureDesc rich = {{cudaAddressModeMirror, cudaAddressModeBorder},
                          cudaFilterModeLinear,
                          cudaReadModeNormalizedFloat,
                          1,
                          {},
                          1,
                          99};
  cudaResourceViewDesc view = {cudaResViewFormatSignedInt1, 4, 4}, wider = {cudaResViewFormatFloat1, 5, 4},
                       fatter = {cudaResViewFormatFloat2, 4, 4};
  SHOW(make(floats));
  SHOW(make(bytes));
  SHOW(make(ints));
  SHOW(make(mipmap));
  SHOW(make(bytes, rich));
  SHOW(make(bytes, blended));
  SHOW(make(ints, fractions));
  SHOW(make(floats, fractions));
  SHOW(make(array_of(cudaCreateChannelDescHalf()), fractions));
  SHOW(make(floats, {{(cudaTextureAddressMode)9}}));
  SHOW(make(floats, {}, &view));
  SHOW(make(floats, blended, &view));
  SHOW(make(floats, {}, &wider));
  SHOW(make(floats, {}, &fatter));
  SHOW(make({cudaResourceTypeArray}));
  SHOW(make({(cudaResourceType)9}));
  SHOW(make(linear(memory, 4096), blended));
  SHOW(make(linear(memory, 4096, cudaCreateChannelDesc<int>()), blended));
  SHOW(make(linear(memory, 4096), {}, &view));
  SHOW(make(linear(memory, 8192)));
  SHOW(make(linear(memory, 0)));
  SHOW(make(linear(memory + 4, 64)));
  SHOW(make(linear(memory + 256, 64)));
  SHOW(make(linear(nullptr, 64)));
  SHOW(make(linear(memory, 1ul << 40)));
  SHOW(make(linear(memory, 64, {})));
  SHOW(make(pitched(memory, 8, 4, 32)));
  SHOW(make(pitched(memory, 8, 4, 48)));
  SHOW(make(pitched(memory, 16, 4, 32)));
  SHOW(make(pitched(memory, 8, 0, 32)));
  SHOW(make(pitched(memory + 32, 8, 4, 32)));
  cudaSurfaceObject_t surface;
  cudaResourceDesc line = linear(memory, 64);
  SHOW(cudaCreateSurfaceObject(&surface, &floats));
  SHOW(cudaCreateSurfaceObject(&surface, &line));
  SHOW(cudaCreateSurfaceObject(&surface, &mipmap));
  SHOW(cudaDestroyTextureObject(0));
  SHOW(cudaDestroySurfaceObject(0));
  SHOW(cudaGetTextureObjectResourceDesc(&line, 0));
  size_t width;
  CHECK(cudaDeviceGetTexture1DLinearMaxWidth(&width, &FLOATS, 0));
  EXPECT(width >= 1 << 27);
}

int main() {
  make_good_and_bad();
  std::vector<Slot> slots(SLOTS);
  Slot *stored;
  int *wrong, found;
  CHECK(cudaMalloc(&stored, SLOTS * sizeof(Slot)));
  CHECK(cudaMalloc(&wrong, sizeof(int)));
  CHECK(cudaMemset(wrong, 0, sizeof(int)));

  // One whose memory is gone.
  void *memory;
  cudaTextureObject_t dangling;
  cudaTextureDesc sampling = {};
  CHECK(cudaMalloc(&memory, 8 << 20));
  cudaResourceDesc resource = linear(memory, 64);
  CHECK(cudaCreateTextureObject(&dangling, &resource, &sampling, nullptr));
  CHECK(cudaGetTextureObjectResourceDesc(&(resource = {}), dangling));
  EXPECT(resource.res.linear.devPtr == memory && resource.res.linear.sizeInBytes == 64);
  CHECK(cudaFree(memory));

  for (int round = 0; round < 3; round++) {
    for (int step = 0; step < 2 * SLOTS; step++) change(slots[chance(SLOTS)]);
    CHECK(cudaMemcpy(stored, slots.data(), SLOTS * sizeof(Slot), cudaMemcpyHostToDevice));
    checkpoint();
    count_wrong<<<SLOTS, 1>>>(stored, wrong);
    CHECK(cudaMemcpy(&found, wrong, sizeof found, cudaMemcpyDeviceToHost));
    EXPECT(found == 0);
  }
  CHECK(cudaDestroyTextureObject(dangling));
  CHECK(cudaDeviceReset());
  puts("ok");
}
