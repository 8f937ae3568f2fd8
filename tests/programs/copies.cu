// Copies and fills of awkward sizes, from pageable and pinned memory.
// Runs three ways.
#include <cstring>
#include <random>
#include <vector>

#include "check.h"

using Bytes = std::vector<unsigned char>;

static Bytes noise(size_t size, unsigned seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(size + 8);
  for (size_t i = 0; i < size; i += 8) *(unsigned long *)&bytes[i] = random();
  bytes.resize(size);
  return bytes;
}

static Bytes read_back(const void *device, size_t size) {
  Bytes bytes(size);
  CHECK(cudaMemcpy(bytes.data(), device, size, cudaMemcpyDeviceToHost));
  return bytes;
}

int main() {
  // The largest laps the ring's pipes twice.
  const size_t sizes[] = {1, 7, 4096, 32768, 32769, (1 << 20) + 3, (70 << 20) + 11}, most = (70 << 20) + 64;
  unsigned char *first, *second, *pinned;
  CHECK(cudaMalloc(&first, most));
  CHECK(cudaMalloc(&second, most));
  CHECK(cudaMallocHost(&pinned, most));
  for (size_t size : sizes) {
    Bytes data = noise(size, size);
    CHECK(cudaMemcpy(first + 3, data.data(), size, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(second + 5, first + 3, size, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpy(pinned + 1, second + 5, size, cudaMemcpyDefault));
    EXPECT(memcmp(pinned + 1, data.data(), size) == 0);
    for (size_t i = 0; i < size; i++) pinned[1 + i] = data[i] ^= 0x5a;
    CHECK(cudaMemcpy(first, pinned + 1, size, cudaMemcpyDefault));
    EXPECT(read_back(first, size) == data);
  }
  checkpoint();

  Bytes expected(pinned + 1, pinned + 1 + sizes[6]);
  CHECK(cudaMemset(first + 1001, 0xc3, 99999));
  memset(&expected[1001], 0xc3, 99999);
  CHECK(cudaMemcpyAsync(pinned, first, expected.size(), cudaMemcpyDeviceToHost));
  checkpoint();
  CHECK(cudaDeviceSynchronize());
  EXPECT(memcmp(pinned, expected.data(), expected.size()) == 0);

  // A pageable source may be reused as soon as the call returns.
  Bytes reused = noise(3 << 20, 1), sent = reused;
  CHECK(cudaMemcpyAsync(second, reused.data(), reused.size(), cudaMemcpyHostToDevice));
  memset(reused.data(), 0, reused.size());
  EXPECT(read_back(second, sent.size()) == sent);
  CHECK(cudaMemcpy(reused.data(), sent.data(), sent.size(), cudaMemcpyHostToHost));
  EXPECT(reused == sent);
  CHECK(cudaMemset(pinned, 9, 100));
  CHECK(cudaDeviceSynchronize());
  EXPECT(pinned[0] == 9 && pinned[99] == 9 && pinned[100] == expected[100]);
  CHECK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));

  cudaPointerAttributes about;
  CHECK(cudaPointerGetAttributes(&about, first + 9));
  EXPECT(about.type == cudaMemoryTypeDevice && about.device == 0 && about.devicePointer == first + 9 &&
         !about.hostPointer);
  CHECK(cudaPointerGetAttributes(&about, pinned + 9));
  EXPECT(about.type == cudaMemoryTypeHost && about.hostPointer == pinned + 9);
  CHECK(cudaPointerGetAttributes(&about, sent.data()));
  EXPECT(about.type == cudaMemoryTypeUnregistered && !about.devicePointer);
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaFree(first));
  checkpoint();
  EXPECT(read_back(second, sent.size()) == sent);
  puts("ok");
}
