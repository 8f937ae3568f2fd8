// counter MIB LAUNCHES CHECKPOINTS [endless]: holds memory and counts in it, with launches before each
// checkpoint and after the last. A CUDA error is printed by name, and the exit status is then 2.
#include <cstring>
#include <vector>

#include "check.h"

#define SURVIVE(call)                          \
  do {                                         \
    if (cudaError_t error = (call)) {          \
      printf("%s\n", cudaGetErrorName(error)); \
      exit(2);                                 \
    }                                          \
  } while (0)

__global__ void count(unsigned *words, size_t stride) { words[threadIdx.x * stride]++; }

__global__ void endless(volatile unsigned *word) {
  while (*word != 0x12345678) {
  }
}

int main(int argument_count, char **arguments) {
  size_t bytes = atol(arguments[1]) << 20, stride = bytes / 4 / 32;
  unsigned launches = atoi(arguments[2]), checkpoints = atoi(arguments[3]), *words;
  SURVIVE(cudaMalloc(&words, bytes));
  SURVIVE(cudaMemset(words, 1, bytes));
  for (unsigned round = 0; round <= checkpoints; round++) {
    for (unsigned i = 0; i < launches; i++) count<<<1, 32>>>(words, stride);
    SURVIVE(cudaDeviceSynchronize());
    if (argument_count > 4) endless<<<1, 1>>>(words);
    if (round < checkpoints) checkpoint();
  }
  std::vector<unsigned> host(bytes / 4);
  SURVIVE(cudaMemcpy(host.data(), words, bytes, cudaMemcpyDeviceToHost));
  for (size_t i = 0; i < host.size(); i++)
    EXPECT(host[i] == 0x01010101 + (i % stride ? 0 : launches * (checkpoints + 1)));
  puts("ok");
}
