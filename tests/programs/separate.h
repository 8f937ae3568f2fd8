// What the two files of the separately compiled program share.
#pragma once

template <typename T>
__device__ __noinline__ T doubled(T x) {
  return x + x;
}

struct Shape {
  __device__ virtual int corners() const = 0;
};

extern __device__ int total;
extern __constant__ int weights[4];
extern __managed__ int launches;
__device__ int weigh(int x);
__global__ void announce(int round);
__global__ void build(Shape *room);
int private_count_of_other_file();
