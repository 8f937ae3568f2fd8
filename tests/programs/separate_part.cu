// The other file of separate.cu.
#include <new>

#include "check.h"
#include "separate.h"

__device__ int total = 1;
__constant__ int weights[4] = {1, 2, 3, 4};
__managed__ int launches = 10;
static __device__ int count = 500;

__device__ int weigh(int x) {
  atomicAdd(&count, 1);
  return doubled(weights[x % 4]);
}

__global__ void announce(int round) {
  launches++;
  printf("device: round %d, total %d\n", round, total);
}

struct Square : Shape {
  __device__ int corners() const override { return 4; }
};

__global__ void build(Shape *room) { new (room) Square; }

int private_count_of_other_file() {
  int value;
  CHECK(cudaMemcpyFromSymbol(&value, count, sizeof value));
  return value;
}
