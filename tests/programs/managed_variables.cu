// __managed__ variables, from the host and from kernels on every device, by name and through pointers.
// Runs three ways.
#include <cstring>

#include "check.h"

#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

struct Node {
  int value;
  Node *next;
};

__managed__ int counter = 5;
__managed__ double table[4] = {1, 2, 3, 4};
__managed__ int zeros[1 << 20];
__managed__ Node head = {40, nullptr}, tail = {2, nullptr};
__managed__ const char *greeting;
__managed__ bool p = true;
static __managed__ char letters[] = "ebc";
__device__ int step = 3;

// A kernel that never runs does not tie the program to its GPU.
__global__ void never(void **slot) { *slot = malloc(8); }

template <typename T>
__managed__ T each_type = 11;

__global__ void advance(int *also) {
  int odd;
  // Inline assembly may use the name of a variable for a register of its own.
  asm("{ .reg .pred p; setp.eq.s32 p, %1, 3; selp.s32 %0, 1, 0, p; }" : "=r"(odd) : "r"(step));
  counter += step * odd * p;
  table[2] += head.value + head.next->value;
  zeros[sizeof zeros / sizeof *zeros - 1]++;
  atomicAdd(&zeros[3], 2);
  letters[1]++;
  each_type<long> += *greeting;
  *also += 100;
}

__global__ void point(int **slot) { *slot = &counter; }

int main() {
  // Before any CUDA call.
  EXPECT(counter == 5 && table[3] == 4 && !zeros[77] && !strcmp(letters, "ebc") && each_type<long> == 11);
  head.next = &tail;
  greeting = letters;
  int devices, rounds = 0;
  CHECK(cudaGetDeviceCount(&devices));
  for (int lap = 0; lap < 3; lap++) {
    for (int device = 0; device < devices; device++) {
      CHECK(cudaSetDevice(device));
      advance<<<1, 1>>>(&zeros[9]);
      CHECK(cudaDeviceSynchronize());
      rounds++;
      EXPECT(counter == 5 + 4 * rounds - 1 && table[2] == 3 + 42 * rounds && letters[1] == 'b' + rounds);
      EXPECT(zeros[3] == 2 * rounds && zeros[9] == 100 * rounds && zeros[(1 << 20) - 1] == rounds);
      EXPECT(each_type<long> == 11 + 'e' * rounds);
      counter++;
    }
    if (lap < 2) checkpoint();
  }

  int **slot, *seen, value = 77;
  void *address;
  size_t size;
  cudaPointerAttributes attributes;
  CHECK(cudaMalloc(&slot, sizeof *slot));
  point<<<1, 1>>>(slot);
  CHECK(cudaMemcpy(&seen, slot, sizeof seen, cudaMemcpyDeviceToHost));
  CHECK(cudaGetSymbolAddress(&address, counter));
  CHECK(cudaGetSymbolSize(&size, zeros));
  CHECK(cudaPointerGetAttributes(&attributes, &counter));
  EXPECT(seen == &counter && address == seen && size == sizeof zeros &&
         attributes.type == cudaMemoryTypeManaged);
  CHECK(cudaMemcpyToSymbol(zeros, &value, sizeof value, 40));
  CHECK(cudaMemcpyFromSymbol(&value, tail, sizeof value));
  CHECK(cudaDeviceSynchronize());
  EXPECT(zeros[10] == 77 && value == 2);
  SHOW(cudaMemcpyToSymbol(counter, table, sizeof table));

  cudaKernel_t kernel;
  cudaFunction_t function;
  const char *name;
  void *arguments[] = {&slot};
  CHECK(cudaGetKernel(&kernel, point));
  CHECK(cudaGetFuncBySymbol(&function, (void *)point));
  CHECK(cudaFuncGetName(&name, (void *)point));
  CHECK(cudaMemset(slot, 0, sizeof *slot));
  CHECK(cudaLaunchKernel((void *)kernel, 1, 1, arguments, 0, nullptr));
  CHECK(cudaMemcpy(&seen, slot, sizeof seen, cudaMemcpyDeviceToHost));
  EXPECT(seen == &counter);
  puts(name);
  SHOW(cudaGetKernel(&kernel, (void *)checkpoint));
  SHOW(cudaGetFuncBySymbol(&function, (void *)checkpoint));
  SHOW(cudaFuncGetName(&name, nullptr));
  puts("ok");
}
