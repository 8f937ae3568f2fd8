// Mistakes that CUDA reports at once, and that leave the device usable. It prints each code.
// Runs three ways.
#include "check.h"

#define SHOW(call) show(#call, (call))
#define SHOW_LAUNCH(...) (set<<<__VA_ARGS__>>>(value), show(#__VA_ARGS__, cudaPeekAtLastError()))

__device__ int variable;
__global__ void __launch_bounds__(256) set(int *value) { *value = 7; }

static void show(const char *call, cudaError_t error) {
  printf("%s: %s, %s\n", call, cudaGetErrorName(error), cudaGetErrorString(error));
  EXPECT(cudaGetLastError() == error);
  CHECK(cudaGetLastError());
}

int main() {
  int *value, host[4], not_a_symbol;
  void *other;
  cudaStream_t stream;
  cudaEvent_t event;
  CHECK(cudaMalloc(&value, 256));
  SHOW(cudaMalloc(&other, 1ULL << 40));
  SHOW(cudaMalloc(&other, 1ULL << 62));
  SHOW(cudaMalloc(&other, 0));
  SHOW(cudaFree(host));
  SHOW(cudaFree(value + 1));
  SHOW(cudaFree(nullptr));
  SHOW(cudaFreeHost(host));
  SHOW(cudaMemcpy(host, value + 63, 8, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(value, nullptr, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy(host, host + 1, 4, cudaMemcpyDeviceToHost));
  SHOW(cudaMemcpy(value, host, 4, (cudaMemcpyKind)9));
  SHOW(cudaMemset(host, 0, 4));
  SHOW(cudaMemset(value, 0, 257));
  SHOW(cudaMemcpyToSymbol(not_a_symbol, host, 4));
  SHOW(cudaMemcpyToSymbol(variable, host, 8));
  SHOW(cudaMemcpyToSymbol(variable, host, 4, 0, cudaMemcpyDeviceToHost));
  SHOW(cudaStreamCreateWithFlags(&stream, 64));
  SHOW(cudaEventCreateWithFlags(&event, 64));
  SHOW(cudaEventRecord(nullptr));
  SHOW(cudaStreamDestroy(nullptr));
  SHOW(cudaDeviceGetAttribute(host, cudaDevAttrWarpSize, 5));
  SHOW(cudaLaunchKernel((void *)show, 1, 1, nullptr, 0, 0));
  cudaFuncAttributes attributes;
  SHOW(cudaFuncGetAttributes(&attributes, (void *)show));
  SHOW_LAUNCH(1, 1);
  checkpoint();
  SHOW_LAUNCH(0, 1);
  SHOW_LAUNCH(1, 2048);
  SHOW_LAUNCH(1, 512);
  SHOW_LAUNCH(dim3(1, 70000), 1);
  SHOW_LAUNCH(1, dim3(1, 1, 65));
  SHOW_LAUNCH(1, 1, 1 << 20);
  CHECK(cudaMemcpy(host, value, 4, cudaMemcpyDeviceToHost));
  EXPECT(host[0] == 7);
  puts("ok");
}
