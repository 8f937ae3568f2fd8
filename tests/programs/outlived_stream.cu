// At its checkpoint, a kernel waits for the host in a stream that has been destroyed.
#include "check.h"

__global__ void await_host(volatile int *flag) {
  while (!*flag) {
  }
  *flag = 2;
}

int main() {
  int *flag;
  cudaStream_t stream;
  CHECK(cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped));
  *flag = 0;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  await_host<<<1, 1, 0, stream>>>(flag);
  CHECK(cudaStreamDestroy(stream));
  checkpoint();
  *flag = 1;
  CHECK(cudaDeviceSynchronize());
  EXPECT(*flag == 2);
  puts("ok");
}
