// Calls a function that is not inlined: directly, or through a pointer from a table or from code.
#include <cstdio>

__device__ __noinline__ int next(int x) { return x + 1; }
__device__ __noinline__ int twice(int x) { return 2 * x; }

#if defined(TABLE)
__device__ int (*table[])(int) = {next, twice};
__global__ void call(int *value) { *value = table[*value](*value); }
#elif defined(STORED)
__global__ void call(int (**slot)(int)) { *slot = next; }
#else
__global__ void call(int *value) { printf("%d\n", twice(next(*value))); }
#endif
