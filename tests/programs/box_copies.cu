// Pitched memory, and 2D and 3D copies between every two kinds of memory. With two GPUs, across them too.
// Runs three ways.
#include <cstring>
#include <vector>

#include "check.h"

using Bytes = std::vector<unsigned char>;

enum Kind { PAGEABLE, PINNED, REGISTERED, MANAGED, DEVICE, ARRAY, KINDS };

// A box of bytes of some kind, and what it should hold.
struct Volume {
  Kind kind;
  int device;
  cudaExtent extent;
  cudaPitchedPtr memory;
  cudaArray_t array;
  Bytes model;

  unsigned char *at(size_t x, size_t y, size_t z) {
    return &model[(z * extent.height + y) * extent.width + x];
  }
  cudaPitchedPtr packed(Bytes &bytes) {
    return make_cudaPitchedPtr(bytes.data(), extent.width, extent.width, extent.height);
  }
};

static Volume make_volume(Kind kind, cudaExtent extent, int device = 0) {
  static unsigned seed = 1;
  size_t size = extent.width * extent.height * extent.depth;
  Volume volume = {kind,    device,     extent, {nullptr, extent.width, extent.width, extent.height},
                   nullptr, Bytes(size)};
  void **address = &volume.memory.ptr;
  cudaChannelFormatDesc bytes = cudaCreateChannelDesc<unsigned char>();
  CHECK(cudaSetDevice(device));
  if (kind == PAGEABLE || kind == REGISTERED) *address = malloc(size);
  if (kind == PINNED) CHECK(cudaMallocHost(address, size));
  if (kind == MANAGED) CHECK(cudaMallocHost(address, size));
  if (kind == DEVICE) CHECK(cudaMalloc3D(&volume.memory, extent));
  if (kind == ARRAY) CHECK(cudaMalloc3DArray(&volume.array, &bytes, extent));
  for (auto &byte : volume.model) byte = (seed = seed * 1664525 + 1013904223) >> 24;
  cudaMemcpy3DParms fill = {
      nullptr, {}, volume.packed(volume.model), volume.array, {}, volume.memory, extent, cudaMemcpyDefault};
  CHECK(cudaMemcpy3D(&fill));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaSetDevice(0));
  return volume;
}

static bool matches(Volume &volume) {
  if (volume.kind < DEVICE) return !memcmp(volume.memory.ptr, volume.model.data(), volume.model.size());
  Bytes found(volume.model.size());
  cudaMemcpy3DParms read = {
      volume.array,          {}, volume.memory, nullptr, {}, volume.packed(found), volume.extent,
      cudaMemcpyDeviceToHost};
  CHECK(cudaMemcpy3D(&read));
  return found == volume.model;
}

static void copy(Volume &to, cudaPos to_at, Volume &from, cudaPos from_at, cudaExtent extent,
                 cudaStream_t *stream) {
  if (to.device == from.device) {
    cudaMemcpy3DParms box = {from.array, from_at,   from.memory, to.array,
                             to_at,      to.memory, extent,      cudaMemcpyDefault};
    CHECK(stream ? cudaMemcpy3DAsync(&box, *stream) : cudaMemcpy3D(&box));
  } else {
    cudaMemcpy3DPeerParms box = {from.array, from_at,   from.memory, from.device, to.array,
                                 to_at,      to.memory, to.device,   extent};
    CHECK(stream ? cudaMemcpy3DPeerAsync(&box, *stream) : cudaMemcpy3DPeer(&box));
  }
  for (size_t z = 0; z < extent.depth; z++)
    for (size_t y = 0; y < extent.height; y++)
      memcpy(to.at(to_at.x, to_at.y + y, to_at.z + z), from.at(from_at.x, from_at.y + y, from_at.z + z),
             extent.width);
}

static void copy_between_all(std::vector<Volume> &targets, std::vector<Volume> &sources,
                             cudaStream_t *stream) {
  static size_t turn;
  for (auto &to : targets)
    for (auto &from : sources) {
      turn++;
      copy(to, {turn % 7, turn % 5, turn % 3}, from, {turn % 4, turn % 3, turn % 2},
           {41 + turn % 9, 1 + turn % 11, 1 + turn % 4}, stream);
      CHECK(cudaDeviceSynchronize());
      if (matches(to)) continue;
      fprintf(stderr, "wrong after a copy from kind %d to kind %d\n", from.kind, to.kind);
      exit(1);
    }
}

// Nothing waits in between, and each copy reads what the one before it wrote.
static void copy_in_a_chain(cudaExtent whole, cudaExtent part, cudaStream_t stream) {
  std::vector<Volume> chain;
  for (Kind kind : {PAGEABLE, ARRAY, PINNED, DEVICE, REGISTERED, ARRAY, DEVICE, PAGEABLE})
    chain.push_back(make_volume(kind, whole));
  for (size_t i = 1; i < chain.size(); i++)
    copy(chain[i], {i % 3, i % 2, 0}, chain[i - 1], {1, 1, 0}, part, &stream);
  CHECK(cudaStreamSynchronize(stream));
  for (auto &volume : chain) {
    EXPECT(matches(volume));
    if (volume.kind == ARRAY) CHECK(cudaFreeArray(volume.array));
    if (volume.kind == DEVICE) CHECK(cudaFree(volume.memory.ptr));
  }
}

static void fill(Volume &volume, cudaStream_t stream) {
  cudaPitchedPtr memory = volume.memory;
  auto expect = [&](int value, cudaExtent extent) {
    for (size_t z = 0; z < extent.depth; z++)
      for (size_t y = 0; y < extent.height; y++) memset(volume.at(0, y, z), value, extent.width);
    CHECK(cudaDeviceSynchronize());
    EXPECT(matches(volume));
  };
  CHECK(cudaMemset3D(memory, 1, {33, volume.extent.height, 3}));
  expect(1, {33, volume.extent.height, 3});
  CHECK(cudaMemset3DAsync(memory, 2, {21, 5, 4}, stream));
  expect(2, {21, 5, 4});
  CHECK(cudaMemset2D(memory.ptr, memory.pitch, 3, 17, 4));
  expect(3, {17, 4, 1});
  CHECK(cudaMemset2DAsync(memory.ptr, memory.pitch, 4, 9, 7, stream));
  expect(4, {9, 7, 1});
}

__global__ void number_rows(char *rows, size_t pitch) {
  ((int *)(rows + blockIdx.x * pitch))[threadIdx.x] = blockIdx.x * 100 + threadIdx.x;
}

// Thousands of rows, with pitches that nothing is aligned to.
static void copy_a_column() {
  constexpr int ROWS = 5000;
  char *rows, *odd;
  size_t pitch;
  std::vector<int> column(ROWS);
  CHECK(cudaMallocPitch(&rows, &pitch, 8 * sizeof(int), ROWS));
  CHECK(cudaMalloc(&odd, 7 * ROWS));
  number_rows<<<ROWS, 8>>>(rows, pitch);
  CHECK(cudaMemcpy2D(odd + 3, 7, rows + 5 * sizeof(int), pitch, 4, ROWS, cudaMemcpyDeviceToDevice));
  CHECK(cudaMemcpy2D(column.data(), 4, odd + 3, 7, 4, ROWS, cudaMemcpyDeviceToHost));
  for (int row = 0; row < ROWS; row++) EXPECT(column[row] == row * 100 + 5);
}

int main() {
  int devices;
  cudaStream_t stream;
  CHECK(cudaGetDeviceCount(&devices));
  CHECK(cudaStreamCreate(&stream));
  for (size_t width : {1, 512, 513, 5000}) {
    void *address;
    size_t pitch;
    CHECK(cudaMallocPitch(&address, &pitch, width, 3));
    printf("rows of %zu bytes have a pitch of %zu\n", width, pitch);
    CHECK(cudaFree(address));
  }

  std::vector<Volume> targets, sources;
  for (int kind = 0; kind < KINDS; kind++) {
    targets.push_back(make_volume((Kind)kind, {61, 17, 7}));
    sources.push_back(make_volume((Kind)kind, {70, 15, 6}));
  }
  copy_between_all(targets, sources, nullptr);
  checkpoint();
  copy_between_all(sources, targets, &stream);
  fill(targets[DEVICE], stream);
  fill(targets[MANAGED], stream);
  copy_a_column();
  copy_in_a_chain({40, 12, 3}, {30, 9, 3}, stream);
  copy_in_a_chain({2100, 2100, 2}, {2090, 2095, 2}, stream);
  if (devices > 1) {
    std::vector<Volume> here = {targets[DEVICE], targets[ARRAY]}, there;
    for (Kind kind : {DEVICE, ARRAY}) there.push_back(make_volume(kind, {70, 15, 6}, 1));
    copy_between_all(there, here, nullptr);
    copy_between_all(here, there, &stream);
    targets[DEVICE] = here[0];
    targets[ARRAY] = here[1];
  }
  checkpoint();
  for (auto &volume : targets) EXPECT(matches(volume));
  puts("ok");
}
