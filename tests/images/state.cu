// One of each kind of variable that a module can hold, and some that are not module state.
#include <cstdio>

struct Shape {
  __device__ virtual int sides() { return 3; }
};

__device__ int table[4] = {1, 2, 3, 4};
__constant__ float scale;
static __device__ int hidden;

extern "C" __global__ void touch(int *out, Shape **shape) {
  static int calls;
  __shared__ int tile[32];
  __shared__ Shape *chosen;
  Shape own;
  chosen = out[1] ? &own : *shape;
  tile[threadIdx.x] = ++calls + ++hidden + table[out[0]] * scale;
  __syncthreads();
  printf("%d\n", tile[out[2]] + chosen->sides());
#ifdef HEAP
  *shape = (Shape *)malloc(8);
#endif
}
