// A shared library with a kernel, which it already uses in a constructor.
#include "check.h"

static __device__ int sum;

static __global__ void add(int amount) { sum += amount; }

static int add_and_read(int amount) {
  int found;
  add<<<1, 1>>>(amount);
  CHECK(cudaMemcpyFromSymbol(&found, sum, sizeof found));
  return found;
}

extern "C" int plugin_add(int amount) { return add_and_read(amount); }

extern "C" void plugin_store(int *place, int value) {
  CHECK(cudaMemcpy(place, &value, sizeof value, cudaMemcpyHostToDevice));
}

static int at_start = add_and_read(100);
