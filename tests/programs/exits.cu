// Makes CUDA calls while it exits: from exit handlers, static destructors, and threads that never stop.
// Natively the late ones may fail, so only the early handler checks its results.
#include <unistd.h>

#include <thread>

#include "check.h"

__global__ void bump(int *value) { atomicAdd(value, 1); }

int *value, *pinned;
cudaStream_t stream;

void use_cuda() {
  int found, *more;
  bump<<<1, 1, 0, stream>>>(value);
  cudaStreamSynchronize(stream);
  cudaMemcpy(&found, value, sizeof found, cudaMemcpyDeviceToHost);
  if (cudaMalloc(&more, 1 << 20) == cudaSuccess) cudaFree(more);
}

// Made before the runtime starts, and so destroyed after it has ended.
struct Late {
  ~Late() {
    use_cuda();
    cudaFreeHost(pinned);
    cudaDeviceSynchronize();
    puts("ok");
  }
} late __attribute__((init_priority(101)));

void early_handler() {
  int *own, found;
  CHECK(cudaMalloc(&own, sizeof *own));
  CHECK(cudaMemset(own, 0, sizeof *own));
  bump<<<1, 5>>>(own);
  CHECK(cudaMemcpy(&found, own, sizeof found, cudaMemcpyDeviceToHost));
  printf("the handler counts %d\n", found);
}

int main(int count, char **) {
  CHECK(cudaMalloc(&value, sizeof *value));
  CHECK(cudaMallocHost(&pinned, sizeof *pinned));
  CHECK(cudaStreamCreate(&stream));
  use_cuda();
  atexit(early_handler);
  for (int i = 0; count > 1 && i < 3; i++)
    std::thread([] {
      for (;;) use_cuda();
    }).detach();
  usleep(20000);
  bump<<<1, 1>>>(value);
  return 6;
}
