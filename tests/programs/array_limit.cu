// For a session with 64 MiB: arrays count against that, and new ones hold zeros.
#include <algorithm>
#include <vector>

#include "check.h"

constexpr size_t SIDE = 3072;  // 36 MiB of floats

int main() {
  cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
  cudaArray_t array, second;
  cudaMipmappedArray_t mipmap;
  void *memory;
  std::vector<float> values(SIDE * SIDE);
  size_t row = SIDE * sizeof(float);
  for (int round = 0; round < 2; round++) {
    CHECK(cudaMallocArray(&array, &floats, SIDE, SIDE));
    EXPECT_STATUS(cudaMallocArray(&second, &floats, SIDE, SIDE), cudaErrorMemoryAllocation);
    EXPECT_STATUS(cudaMallocMipmappedArray(&mipmap, &floats, {SIDE, SIDE, 0}, 3), cudaErrorMemoryAllocation);
    EXPECT_STATUS(cudaMalloc(&memory, row * SIDE), cudaErrorMemoryAllocation);
    EXPECT_STATUS(cudaMallocArray(&second, &floats, SIDE, 70000), cudaErrorInvalidValue);
    CHECK(cudaMemcpy2DFromArray(values.data(), row, array, 0, 0, row, SIDE, cudaMemcpyDeviceToHost));
    EXPECT(std::count(values.begin(), values.end(), 0) == SIDE * SIDE);
    std::fill(values.begin(), values.end(), 1);
    CHECK(cudaMemcpy2DToArray(array, 0, 0, values.data(), row, row, SIDE, cudaMemcpyHostToDevice));
    if (!round) checkpoint();
    CHECK(cudaMemcpy2DFromArray(values.data(), row, array, 0, 0, row, SIDE, cudaMemcpyDeviceToHost));
    EXPECT(std::count(values.begin(), values.end(), 1) == SIDE * SIDE);
    CHECK(round ? cudaFreeArray(array) : cudaDeviceReset());
    CHECK(cudaMallocMipmappedArray(&mipmap, &floats, {SIDE, SIDE, 0}, 3));
    EXPECT_STATUS(cudaMalloc(&memory, 20 << 20), cudaErrorMemoryAllocation);
    CHECK(cudaFreeMipmappedArray(mipmap));
  }
  puts("ok");
}
