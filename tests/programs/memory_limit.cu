// Under a limit of 64 MiB, each kind of memory counts against each other kind, and is given back.
#include <cuda.h>

#include <cstdint>
#include <functional>

#include "check.h"

const size_t SIZE = 40 << 20;
static void *address;
static CUmemGenericAllocationHandle physical;

struct Kind {
  std::function<int()> take, give;
};

int main() {
  CUmemAllocationProp properties = {
      CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  cudaMemPool_t pool;
  uint64_t keep_all = UINT64_MAX;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  Kind kinds[] = {
      {[] { return cudaMallocAsync(&address, SIZE, 0); }, [] { return cudaFreeAsync(address, 0); }},
      {[] { return cudaMalloc(&address, SIZE); }, [] { return cudaFree(address); }},
      {[] { return cudaMallocManaged(&address, SIZE); }, [] { return cudaFree(address); }},
      {[&] { return cuMemCreate(&physical, SIZE, &properties, 0); }, [] { return cuMemRelease(physical); }},
  };
  for (int round = 0; round < 2; round++) {
    for (const Kind &held : kinds) {
      CHECK(held.take());
      void *kept = address;
      if (round) checkpoint();
      for (const Kind &other : kinds) EXPECT_STATUS(other.take(), cudaErrorMemoryAllocation);
      address = kept;
      CHECK(held.give());
    }
  }
  puts("ok");
}
