// Stream-ordered allocation, from the default pool and from the program's own.
// Runs three ways.
#include <cstdint>

#include "check.h"

const size_t MIB = 1 << 20;

__global__ void fill(int *values, int value) { values[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void add_last(int *total, const int *values, int count) { *total += values[count - 1]; }

static uint64_t asked(cudaMemPool_t pool, cudaMemPoolAttr attribute) {
  uint64_t answer = 0;
  CHECK(cudaMemPoolGetAttribute(pool, attribute, &answer));
  return answer;
}

// Nothing waits between a free and the next allocation, in either stream.
static void reuse(cudaStream_t *streams) {
  const int count = 1 << 14;
  int *totals, *scratch[2], found[2];
  CHECK(cudaMallocAsync(&totals, sizeof found, 0));
  CHECK(cudaMemsetAsync(totals, 0, sizeof found, 0));
  for (int round = 1; round <= 20; round++) {
    for (int i : {0, 1}) CHECK(cudaMallocAsync(&scratch[i], count * sizeof(int), streams[i]));
    for (int i : {0, 1}) fill<<<count / 256, 256, 0, streams[i]>>>(scratch[i], i ? -round : round);
    if (round == 10) checkpoint();
    for (int i : {1, 0}) {
      add_last<<<1, 1, 0, streams[i]>>>(totals + i, scratch[i], count);
      CHECK(cudaFreeAsync(scratch[i], streams[i]));
    }
  }
  CHECK(cudaMemcpy(found, totals, sizeof found, cudaMemcpyDeviceToHost));
  EXPECT(found[0] == 210 && found[1] == -210);
  CHECK(cudaFree(totals));
  CHECK(cudaMalloc(&totals, sizeof found));
  CHECK(cudaFreeAsync(totals, streams[0]));
}

static void own_pool(cudaStream_t stream) {
  cudaMemPoolProps properties = {
      cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
  cudaMemPool_t pool, by_default, current;
  uint64_t keep_all = UINT64_MAX;
  int *first, *second, found;
  CHECK(cudaMemPoolCreate(&pool, &properties));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  CHECK(cudaMallocFromPoolAsync(&first, 8 * MIB, pool, stream));
  CHECK(cudaDeviceSetMemPool(0, pool));
  CHECK(cudaMallocAsync(&second, 4 * MIB, stream));
  fill<<<1, 1, 0, stream>>>(second, 7);
  CHECK(cudaFreeAsync(first, stream));
  CHECK(cudaStreamSynchronize(stream));
  checkpoint();
  EXPECT(asked(pool, cudaMemPoolAttrUsedMemCurrent) == 4 * MIB &&
         asked(pool, cudaMemPoolAttrUsedMemHigh) == 12 * MIB);
  EXPECT(asked(pool, cudaMemPoolAttrReservedMemCurrent) >= 12 * MIB);
  EXPECT(asked(pool, cudaMemPoolAttrReleaseThreshold) == keep_all);
  CHECK(cudaMemcpy(&found, second, sizeof found, cudaMemcpyDeviceToHost));
  EXPECT(found == 7);
  CHECK(cudaFreeAsync(second, stream));
  CHECK(cudaStreamSynchronize(stream));
  CHECK(cudaMemPoolTrimTo(pool, 0));
  EXPECT(asked(pool, cudaMemPoolAttrReservedMemCurrent) == 0);

  // What it has handed out outlives it.
  CHECK(cudaMallocAsync(&first, MIB, stream));
  CHECK(cudaMemPoolDestroy(pool));
  fill<<<1, 1, 0, stream>>>(first, 8);
  checkpoint();
  CHECK(cudaMemcpy(&found, first, sizeof found, cudaMemcpyDeviceToHost));
  EXPECT(found == 8);
  CHECK(cudaFreeAsync(first, stream));
  CHECK(cudaDeviceGetMemPool(&current, 0));
  CHECK(cudaDeviceGetDefaultMemPool(&by_default, 0));
  EXPECT(current == by_default);
  EXPECT_STATUS(cudaMemPoolDestroy(by_default), cudaErrorInvalidValue);
  EXPECT_STATUS(cudaMallocAsync(&first, 1ULL << 46, stream), cudaErrorMemoryAllocation);
  CHECK(cudaStreamSynchronize(stream));
}

int main() {
  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams) CHECK(cudaStreamCreate(&stream));
  reuse(streams);
  own_pool(streams[0]);
  puts("ok");
}
