// Order between streams, events, and pinned buffers that are reused in stream order.
// Runs three ways.
#include <unistd.h>

#include "check.h"

__global__ void add(int *values, int count, int amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += amount;
}

// Down into a pinned buffer, and up from it, with no wait between.
static void pass_through_host(int count, cudaStream_t down, cudaStream_t up, cudaEvent_t landed) {
  int *first, *second, *host, bytes = count * sizeof(int), blocks = (count + 255) / 256;
  CHECK(cudaMalloc(&first, bytes));
  CHECK(cudaMalloc(&second, bytes));
  CHECK(cudaHostAlloc(&host, bytes, cudaHostAllocPortable));
  for (int i = 0; i < count; i++) host[i] = i;
  CHECK(cudaMemcpyAsync(first, host, bytes, cudaMemcpyHostToDevice, down));
  add<<<blocks, 256, 0, down>>>(first, count, 5);
  CHECK(cudaMemcpyAsync(host, first, bytes, cudaMemcpyDeviceToHost, down));
  CHECK(cudaEventRecord(landed, down));
  CHECK(cudaStreamWaitEvent(up, landed));
  CHECK(cudaMemcpyAsync(second, host, bytes, cudaMemcpyHostToDevice, up));
  for (int round = 0; round < 3; round++) {
    add<<<blocks, 256, 0, up>>>(second, count, 10);
    CHECK(cudaMemcpyAsync(host, second, bytes, cudaMemcpyDeviceToHost, up));
  }
  CHECK(cudaEventRecord(landed, up));
  while (cudaEventQuery(landed) == cudaErrorNotReady) usleep(100);
  for (int i = 0; i < count; i++) EXPECT(host[i] == i + 35);
  CHECK(cudaGetLastError());
  CHECK(cudaFree(first));
  CHECK(cudaFree(second));
  CHECK(cudaFreeHost(host));
}

int main() {
  cudaStream_t plain, urgent;
  cudaEvent_t start, middle, end, untimed, unused;
  int least, greatest, priority;
  unsigned flags;
  float before, after, whole, rest;
  CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  CHECK(cudaStreamCreate(&plain));
  CHECK(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, greatest));
  for (cudaEvent_t *event : {&start, &middle, &end, &unused}) CHECK(cudaEventCreate(event));
  CHECK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));

  CHECK(cudaEventRecord(start, plain));
  pass_through_host(100, plain, plain, untimed);
  pass_through_host(700001, plain, urgent, untimed);
  CHECK(cudaEventRecord(middle, urgent));
  CHECK(cudaEventSynchronize(middle));
  CHECK(cudaEventElapsedTime(&before, start, middle));
  checkpoint();

  pass_through_host(700001, urgent, cudaStreamPerThread, untimed);
  CHECK(cudaEventRecord(end));
  checkpoint();
  CHECK(cudaEventSynchronize(end));
  CHECK(cudaEventElapsedTime(&after, start, middle));
  CHECK(cudaEventElapsedTime(&rest, middle, end));
  CHECK(cudaEventElapsedTime(&whole, start, end));
  EXPECT(before > 0 && rest > 0 && fabs(after - before) < 0.01 && fabs(before + rest - whole) < 0.05);
  // Recording it again replaces the time that came with it.
  CHECK(cudaEventRecord(start));
  CHECK(cudaEventSynchronize(start));
  CHECK(cudaEventElapsedTime(&after, end, start));
  EXPECT(after > 0);
  EXPECT_STATUS(cudaEventElapsedTime(&after, start, unused), cudaErrorInvalidResourceHandle);
  EXPECT_STATUS(cudaEventElapsedTime(&after, middle, untimed), cudaErrorInvalidResourceHandle);
  CHECK(cudaEventQuery(unused));

  CHECK(cudaStreamGetFlags(urgent, &flags));
  CHECK(cudaStreamGetPriority(urgent, &priority));
  EXPECT(flags == cudaStreamNonBlocking && priority == greatest);
  CHECK(cudaStreamSynchronize(plain));
  CHECK(cudaStreamQuery(plain));
  CHECK(cudaStreamDestroy(plain));
  CHECK(cudaEventDestroy(start));
  checkpoint();
  CHECK(cudaStreamSynchronize(urgent));
  puts("ok");
}
