// Holds memory that is half zeros, and changes a known amount of it between its two checkpoints.
#include <vector>

#include "check.h"

constexpr size_t MIB = 1 << 20;

static void expect_bytes(const char *memory, size_t size, char value) {
  std::vector<char> host(size);
  CHECK(cudaMemcpy(host.data(), memory, size, cudaMemcpyDeviceToHost));
  EXPECT(host == std::vector<char>(size, value));
}

int main() {
  char *large, *small;
  CHECK(cudaMalloc(&large, 16 * MIB));
  CHECK(cudaMalloc(&small, 2 * MIB));
  CHECK(cudaMemset(large, 1, 8 * MIB));
  CHECK(cudaMemset(small, 2, 2 * MIB));
  CHECK(cudaDeviceSynchronize());
  checkpoint();
  CHECK(cudaMemset(large, 0, MIB));
  CHECK(cudaMemset(large + MIB, 3, MIB));
  // The new block has the old one's address and contents, but the destination has neither by then.
  CHECK(cudaFree(small));
  CHECK(cudaMalloc(&small, 2 * MIB));
  CHECK(cudaMemset(small, 2, 2 * MIB));
  checkpoint();
  expect_bytes(large, MIB, 0);
  expect_bytes(large + MIB, MIB, 3);
  expect_bytes(large + 2 * MIB, 6 * MIB, 1);
  expect_bytes(large + 8 * MIB, 8 * MIB, 0);
  expect_bytes(small, 2 * MIB, 2);
  puts("ok");
}
