// A module that is large enough to be thinned and cached.
// nvcc: -no-compress -gencode=arch=compute_75,code=[sm_75,compute_75] -gencode=arch=compute_80,code=sm_80
// nvcc: -gencode=arch=compute_90,code=sm_90
#include "check.h"

__device__ int table[50000] = {1, 2, 3};

__global__ void add_up() { table[3] += table[0] + table[1] + table[2]; }

int main() {
  int sum;
  add_up<<<1, 1>>>();
  checkpoint();
  add_up<<<1, 1>>>();
  CHECK(cudaMemcpyFromSymbol(&sum, table, sizeof sum, 3 * sizeof sum));
  EXPECT(sum == 12);
  puts("ok");
}
