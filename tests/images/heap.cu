// Kernels that can reach the device's heap in different ways, and one that cannot.
__device__ __noinline__ void *fetch(int size) { return malloc(size); }
__device__ __noinline__ void *outer(int size) { return (char *)fetch(size + 1) + 1; }
__device__ __noinline__ void *nothing(int) { return nullptr; }
__device__ void *(*table[])(int) = {fetch, nothing};

extern "C" __global__ void direct(void **out) { *out = malloc(4); }
extern "C" __global__ void nested(void **out, int size) { *out = outer(size); }
extern "C" __global__ void indirect(void **out, void *(*function)(int)) { *out = function(4); }
extern "C" __global__ void innocent(void **out) { free(*out); }
