// Two files, compiled separately, that share functions, kernels and variables of every kind.
// Runs three ways.
// nvcc: -rdc=true separate_part.cu
#include "check.h"
#include "separate.h"

static __device__ int count = 7;

__global__ void accumulate() {
  atomicAdd(&total, weigh(threadIdx.x) + doubled(1));
  atomicAdd(&count, 2);
  if (!threadIdx.x) launches++;
}

__global__ void ask(const Shape *shape) { printf("device: %d corners\n", shape->corners()); }

int main() {
  Shape *shape;
  CHECK(cudaMalloc(&shape, 64));
  build<<<1, 1>>>(shape);
  for (int round = 0; round < 3; round++) {
    printf("host: before round %d\n", round);
    accumulate<<<1, 8>>>();
    announce<<<1, 1>>>(round);
    ask<<<1, 1>>>(shape);
    CHECK(cudaDeviceSynchronize());
    printf("host: %d launches\n", launches);
    int weight = 10 * round;
    CHECK(cudaMemcpyToSymbol(weights, &weight, sizeof weight));
    if (round < 2) checkpoint();
  }
  int sum, own;
  CHECK(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
  CHECK(cudaMemcpyFromSymbol(&own, count, sizeof own));
  EXPECT(sum == 1 + 56 + 52 + 92 && own == 55 && private_count_of_other_file() == 524 && launches == 16);
  puts("ok");
}
