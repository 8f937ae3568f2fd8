// Module variables, those that the program never names included, and what kernels print.
// Runs three ways.
#include "check.h"

__device__ int counter = 40;
__device__ int history[20000];
__device__ int *initial_pointer = &counter;
__constant__ float weights[4] = {1, 2, 3, 4};

__global__ void step(float *out) {
  static int calls;
  calls++;
  history[19999 - calls] = ++*initial_pointer;
  *out = weights[calls % 4] * counter;
  printf("call %d: %s is %d\n", calls, "counter", counter);
}

int main() {
  float *out, product, replaced[] = {0.5f, 0.25f};
  int value, last[3];
  CHECK(cudaMalloc(&out, sizeof *out));
  auto take_step = [&] {
    step<<<1, 1>>>(out);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&product, out, sizeof product, cudaMemcpyDeviceToHost));
  };

  take_step();
  EXPECT(product == 2 * 41);
  CHECK(cudaMemcpyToSymbol(weights, replaced, sizeof replaced, 2 * sizeof(float)));
  checkpoint();
  take_step();
  EXPECT(product == 0.5f * 42);
  CHECK(cudaMemcpyToSymbolAsync(counter, &(value = 99), sizeof value));
  checkpoint();
  take_step();
  EXPECT(product == 0.25f * 100);
  CHECK(cudaMemcpyFromSymbol(last, history, sizeof last, 19996 * sizeof(int)));
  EXPECT(last[0] == 100 && last[1] == 42 && last[2] == 41);
  CHECK(cudaMemcpyFromSymbol(out, counter, sizeof counter, 0, cudaMemcpyDeviceToDevice));
  CHECK(cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost));
  EXPECT(value == 100);
  size_t size;
  CHECK(cudaGetSymbolSize(&size, history));
  EXPECT(size == sizeof history);
  puts("ok");
}
