// A shared library with a kernel and variables of its own, for unloads.cu to load.
#include "check.h"

__device__ int calls;
__managed__ int latest = -1;

__global__ void count() { latest = ++calls * STEP; }

extern "C" int plugin_run() {
  EXPECT(latest == -1 || latest % STEP == 0);
  count<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  return latest;
}
