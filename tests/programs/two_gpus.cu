// Two devices, with copies and an event wait between them.
#include <vector>

#include "check.h"

__device__ int calls;
__global__ void add(int *values, int amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
  if (blockIdx.x + threadIdx.x == 0) calls++;
}

int main() {
  const int count = 5 << 20, bytes = count * sizeof(int);
  int devices, *values[2], made;
  cudaEvent_t ready;
  CHECK(cudaGetDeviceCount(&devices));
  EXPECT(devices == 2);
  for (int device : {1, 0}) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaMalloc(&values[device], bytes));
  }
  CHECK(cudaMemset(values[0], 0, bytes));
  CHECK(cudaMemset(values[1], 0xff, bytes));
  add<<<count / 256, 256>>>(values[0], 3);
  add<<<count / 256, 256>>>(values[0], 4);
  CHECK(cudaEventCreate(&ready));
  CHECK(cudaEventRecord(ready));
  checkpoint();

  CHECK(cudaSetDevice(1));
  EXPECT_STATUS(cudaEventRecord(ready), cudaErrorInvalidResourceHandle);
  CHECK(cudaStreamWaitEvent(0, ready));
  CHECK(cudaMemcpyPeerAsync(values[1], 1, values[0], 0, bytes - 4));
  add<<<count / 256, 256>>>(values[1], 100);
  checkpoint();
  CHECK(cudaMemcpyFromSymbol(&made, calls, sizeof made));
  EXPECT(made == 1);
  void *addresses[2];
  CHECK(cudaGetSymbolAddress(&addresses[1], calls));
  CHECK(cudaSetDevice(0));
  CHECK(cudaGetSymbolAddress(&addresses[0], calls));
  for (int device : {0, 1}) {
    CHECK(cudaMemcpy(&made, addresses[device], sizeof made, cudaMemcpyDeviceToHost));
    EXPECT(made == 2 - device);
  }
  std::vector<int> host(count);
  CHECK(cudaMemcpy(host.data(), values[1], bytes, cudaMemcpyDeviceToHost));
  for (int i = 0; i < count; i++) EXPECT(host[i] == (i < count - 1 ? 107 : 99));
  puts("ok");
}
