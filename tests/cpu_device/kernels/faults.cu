// Kernels that go wrong, and plain ones for testing the driver's calls.
#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

__device__ int counter = 5;
__device__ int bump(int x) { return x + 1; }
__device__ int (*bumper)(int) = bump;

KERNEL store(int *address) { *address = 1; }

KERNEL add_one(int *total) { atomicAdd(total, 1); }

KERNEL wait_for(volatile int *flag, int *out) {
  while (!*flag) continue;
  *out = *flag;
}

// The last thread of the first block goes wrong while all the others wait for it, in three ways.
KERNEL store_while_others_wait(int *address, volatile int *never) {
  if (blockIdx.x == 0 && threadIdx.x == blockDim.x - 1)
    *address = 1;
  else if (threadIdx.x < 32)
    __syncthreads();
  else if (threadIdx.x >= blockDim.x - 32)
    __syncwarp();
  while (!*never) continue;
}

KERNEL index_shared(long index, int *out) {
  __shared__ int tile[32];
  tile[threadIdx.x] = 1;
  __syncthreads();
  *out = tile[index];
}

KERNEL index_local(long index, int *out) {
  volatile int own[32];
  own[index] = 1;
  *out = own[threadIdx.x];
}

__device__ __noinline__ int descend(int depth, volatile int *above) {
  volatile int here = *above + 1;
  return depth ? descend(depth - 1, &here) + here % 2 : 0;
}

KERNEL recurse(long depth, int *out) { *out = descend(depth, out); }

__device__ __noinline__ unsigned ackermann(unsigned m, unsigned n) {
  return m == 0 ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1) ^ m >> 8;
}

KERNEL recurse_without_locals(long n, unsigned *out) { *out = ackermann(1, n); }

KERNEL call(int (*function)(int), int *out) { *out = function(*out); }

KERNEL check(long limit) { assert(threadIdx.x < limit); }

KERNEL give_up() { __trap(); }

KERNEL print(const char *text) { printf("%s\n", text); }

KERNEL exhaust_heap(int *count) {
  for (int round = 0; round < 2; round++) {
    void *blocks[16];
    int taken = 0;
    while (taken < 16 && (blocks[taken] = malloc(1 << 20))) taken++;
    count[round] = taken;
    while (taken) free(blocks[--taken]);
  }
}

KERNEL add_video(unsigned *out) { asm("vadd.u32.u32.u32 %0, %0, %0;" : "+r"(*out)); }

KERNEL fetch_texel(cudaTextureObject_t texture, float *out) { *out = tex1Dfetch<float>(texture, 0); }

KERNEL __launch_bounds__(64) bounded(char tag, double weight, int3 shape) {
  __shared__ volatile int tile[100];
  tile[threadIdx.x] = tag + weight + shape.z;
}
