// A kernel goes wrong in the way that the argument names. It prints what later calls return.
#include <cassert>
#include <cstring>

#include "check.h"

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call))

__global__ void store(int *at) { *at = 1; }
__global__ void insist(int value) { assert(value == 42); }

int main(int, char **arguments) {
  int *good, host;
  CHECK(cudaMalloc(&good, 256));
  store<<<1, 1>>>(good);
  CHECK(cudaDeviceSynchronize());
  if (!strcmp(arguments[1], "wild")) store<<<4, 64>>>((int *)0x12345678900);
  if (!strcmp(arguments[1], "misaligned")) store<<<1, 1>>>((int *)((char *)good + 1));
  if (!strcmp(arguments[1], "assert")) insist<<<1, 1>>>(41);
  SHOW(cudaDeviceSynchronize());
  SHOW(cudaGetLastError());
  SHOW(cudaGetLastError());
  checkpoint();
  SHOW(cudaMemcpy(&host, good, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemsetAsync(good, 0, 4));
  SHOW(cudaMalloc(&good, 4));
  return 3;
}
