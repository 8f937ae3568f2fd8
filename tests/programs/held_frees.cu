// Under a limit of 64 MiB, a stream reuses what it has freed, even while all of that waits for a host
// function.
#include "graph_checks.h"

__global__ void hand_on(long *total, long *scratch, int digit) { *total = 10 * *total + (*scratch = digit); }

int main() {
  static std::atomic<bool> released;
  long *total = new_numbers(1), *scratch;
  cudaStream_t stream = new_stream(), other = new_stream();
  CHECK(cudaLaunchHostFunc(stream, wait_for_flag, &released));
  for (int digit = 1; digit <= 5; digit++) {
    CHECK(cudaMallocAsync(&scratch, 40 << 20, stream));
    hand_on<<<1, 1, 0, stream>>>(total, scratch, digit);
    CHECK(cudaFreeAsync(scratch, stream));
  }
  CHECK(cudaStreamSynchronize(other));
  EXPECT_STATUS(cudaMallocAsync(&scratch, 40 << 20, other), cudaErrorMemoryAllocation);
  released = true;
  EXPECT_NUMBER(total, 12345);
  CHECK(cudaMallocAsync(&scratch, 40 << 20, other));
  puts("ok");
}
