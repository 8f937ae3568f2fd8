// Managed and mapped memory that the kernels of two devices take turns at.
#include "check.h"

__global__ void step(int *value, int amount) { *value = 2 * *value + amount; }

int main() {
  int *values[3], expected = 1;
  static int registered;
  cudaEvent_t done[2];
  CHECK(cudaMallocManaged(&values[0], sizeof(int)));
  CHECK(cudaHostAlloc(&values[1], sizeof(int), cudaHostAllocPortable));
  CHECK(cudaHostRegister(values[2] = &registered, sizeof(int), cudaHostRegisterPortable));
  for (int *value : values) *value = expected;
  for (int device : {0, 1}) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaEventCreate(&done[device]));
  }
  for (int round = 0; round < 4; round++) {
    // The second waits for the first on the host, or only in its stream.
    for (int device : {0, 1}) {
      CHECK(cudaSetDevice(device));
      if (device) CHECK(round % 2 ? cudaStreamWaitEvent(0, done[0]) : cudaEventSynchronize(done[0]));
      for (int *value : values) step<<<1, 1>>>(value, device + 1);
      CHECK(cudaEventRecord(done[device]));
      expected = 2 * expected + device + 1;
    }
    checkpoint();
    CHECK(cudaEventSynchronize(done[1]));
    for (int *value : values) EXPECT((*value)++ == expected);
    expected++;
  }
  CHECK(cudaFree(values[0]));
  CHECK(cudaFreeHost(values[1]));
  CHECK(cudaHostUnregister(values[2]));
  puts("ok");
}
