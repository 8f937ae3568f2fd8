// Keeps a value on the device's own heap across a checkpoint.
#include "check.h"

__device__ int *kept, found;
__global__ void keep() { *(kept = (int *)malloc(sizeof *kept)) = 5; }
__global__ void fetch() { found = *kept; }

int main() {
  int value;
  keep<<<1, 1>>>();
  checkpoint();
  fetch<<<1, 1>>>();
  CHECK(cudaMemcpyFromSymbol(&value, found, sizeof value));
  EXPECT(value == 5);
  puts("ok");
}
