// Calls a function that is not inlined: directly, or through a pointer from a table, a vtable or code.
#include <cstdio>
#include <new>

__device__ __noinline__ int next(int x) { return x + 1; }
__device__ __noinline__ int twice(int x) { return 2 * x; }

#if defined(TABLE)
__device__ int (*table[])(int) = {next, twice};
__global__ void call(int *value) { *value = table[*value](*value); }
#elif defined(STORED)
__global__ void call(int (**slot)(int)) { *slot = next; }
#elif defined(VIRTUAL)
struct Step {
  __device__ virtual int take(int x) { return next(x); }
};
__global__ void build(Step *room) { new (room) Step; }
__global__ void call(Step *step, int *value) { *value = step->take(*value); }
#else
__global__ void call(int *value) { printf("%d\n", twice(next(*value))); }
#endif
