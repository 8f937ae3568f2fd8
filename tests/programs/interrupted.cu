// After each checkpoint, one kind of long exchange, in which a test can break the link.
#include <vector>

#include "check.h"

constexpr size_t WORDS = 10 << 20, BYTES = WORDS * sizeof(unsigned), MIRRORED = 2 << 20, SIDE = 2048;

__global__ void mark_pages(unsigned *words) { words[(blockIdx.x * 32 + threadIdx.x) * 1024] += 5; }

__global__ void fetch(cudaTextureObject_t texture, unsigned *word) {
  *word = tex1Dfetch<unsigned>(texture, 7);
}

static void expect_counted(const unsigned *words, size_t count, unsigned added_to_pages = 0) {
  for (size_t i = 0; i < count; i++) EXPECT(words[i] == i + (i % 1024 ? 0 : added_to_pages));
}

static void count_in(unsigned *words, size_t count) {
  for (size_t i = 0; i < count; i++) words[i] = i;
}

int main() {
  unsigned *device, *pinned, *managed, *mapped;
  std::vector<unsigned> host(WORDS), back(WORDS);
  CHECK(cudaMalloc(&device, BYTES));
  CHECK(cudaMallocHost(&pinned, BYTES));
  count_in(host.data(), WORDS);

  checkpoint();
  CHECK(cudaMemcpy(device, host.data(), BYTES, cudaMemcpyHostToDevice));

  checkpoint();
  CHECK(cudaMemcpy(back.data(), device, BYTES, cudaMemcpyDeviceToHost));
  expect_counted(back.data(), WORDS);

  checkpoint();
  CHECK(cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost));
  CHECK(cudaDeviceSynchronize());
  expect_counted(pinned, WORDS);
  CHECK(cudaFree(device));

  CHECK(cudaMallocManaged(&managed, MIRRORED * sizeof(unsigned)));
  CHECK(cudaHostAlloc(&mapped, MIRRORED * sizeof(unsigned), cudaHostAllocMapped));
  count_in(managed, MIRRORED);
  count_in(mapped, MIRRORED);
  cudaTextureObject_t texture;
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  cudaTextureDesc sampling = {};
  resource.res.linear = {mapped, cudaCreateChannelDesc<unsigned>(), 1024};
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  checkpoint();  // its changes go up in large records, and the kernels' come down after them
  for (unsigned *words : {managed, mapped}) mark_pages<<<MIRRORED / 1024 / 32, 32>>>(words);
  CHECK(cudaDeviceSynchronize());
  checkpoint();
  for (unsigned *words : {managed, mapped}) mark_pages<<<MIRRORED / 1024 / 32, 32>>>(words);
  CHECK(cudaDeviceSynchronize());
  for (unsigned *words : {managed, mapped}) expect_counted(words, MIRRORED, 10);
  fetch<<<1, 1>>>(texture, managed);
  CHECK(cudaDeviceSynchronize());
  EXPECT(*managed == 7);

  cudaArray_t array;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<unsigned>();
  size_t row = SIDE * sizeof(unsigned);
  CHECK(cudaMallocArray(&array, &format, SIDE, SIDE));
  checkpoint();
  CHECK(cudaMemcpy2DToArray(array, 0, 0, host.data(), row, row, SIDE, cudaMemcpyHostToDevice));
  back.assign(WORDS, 0);
  CHECK(cudaMemcpy2DFromArray(back.data(), row, array, 0, 0, row, SIDE, cudaMemcpyDeviceToHost));
  expect_counted(back.data(), SIDE * SIDE);
  puts("ok");
}
