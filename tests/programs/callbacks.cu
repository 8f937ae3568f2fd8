// Host functions and callbacks: their place in the stream, and the threads that wait meanwhile.
// Runs three ways.
#include <atomic>
#include <string>
#include <thread>

#include "check.h"

__global__ void add(int *value, int amount) { *value += amount; }

static void until(const std::atomic<bool> &flag) {
  while (!flag) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

static void twice(void *value) { *(int *)value *= 2; }

static void between_copies(cudaStream_t stream) {
  int *host, *device;
  CHECK(cudaMallocHost(&host, sizeof *host));
  CHECK(cudaMalloc(&device, sizeof *device));
  *host = 1;
  for (int round = 0; round < 3; round++) {
    CHECK(cudaMemcpyAsync(device, host, sizeof *host, cudaMemcpyHostToDevice, stream));
    add<<<1, 1, 0, stream>>>(device, 1);
    CHECK(cudaMemcpyAsync(host, device, sizeof *host, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaLaunchHostFunc(stream, twice, host));
  }
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(*host == 22);
}

static void between_kernels(cudaStream_t stream) {
  int *value;
  CHECK(cudaMallocManaged(&value, sizeof *value));
  *value = 1;
  for (int round = 0; round < 3; round++) {
    add<<<1, 1, 0, stream>>>(value, 1);
    CHECK(cudaLaunchHostFunc(stream, twice, value));
  }
  CHECK(cudaDeviceSynchronize());
  EXPECT(*value == 22);
  CHECK(cudaFree(value));
}

// One thread waits for a callback, which waits for what another thread does on the GPU, moves included.
static void with_a_waiting_thread(cudaStream_t held, cudaStream_t free) {
  static std::atomic<bool> entered, released;
  int *values, found[2];
  cudaEvent_t passed;
  CHECK(cudaMalloc(&values, sizeof found));
  CHECK(cudaMemset(values, 0, sizeof found));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaEventCreate(&passed));
  CHECK(cudaLaunchHostFunc(held, [](void *) { entered = true, until(released); }, nullptr));
  add<<<1, 1, 0, held>>>(values, 1);
  CHECK(cudaEventRecord(passed, held));
  std::thread waiter([&] {
    CHECK(cudaStreamSynchronize(held));
    EXPECT(released);
  });
  until(entered);
  checkpoint();
  add<<<1, 1, 0, free>>>(values + 1, 5);
  CHECK(cudaMemcpyAsync(found, values, sizeof found, cudaMemcpyDeviceToHost, free));
  CHECK(cudaStreamSynchronize(free));
  EXPECT(found[0] == 0 && found[1] == 5);
  EXPECT_STATUS(cudaEventQuery(passed), cudaErrorNotReady);
  CHECK(cudaStreamWaitEvent(free, passed));
  add<<<1, 1, 0, free>>>(values, 10);
  EXPECT_STATUS(cudaStreamQuery(free), cudaErrorNotReady);
  checkpoint();
  released = true;
  waiter.join();
  CHECK(cudaMemcpyAsync(found, values, sizeof found, cudaMemcpyDeviceToHost, free));
  CHECK(cudaStreamSynchronize(free));
  EXPECT(found[0] == 11);
}

static void in_order(cudaStream_t stream) {
  static std::string seen;
  static cudaStream_t expected = stream;
  auto note = [](cudaStream_t told, cudaError_t status, void *letter) {
    EXPECT(told == expected && status == cudaSuccess);
    seen += *(char *)letter;
  };
  for (const char &letter : "abcde") CHECK(cudaStreamAddCallback(stream, note, (void *)&letter, 0));
  CHECK(cudaStreamDestroy(stream));  // its work goes on
  CHECK(cudaDeviceSynchronize());
  puts(seen.c_str());
}

int main() {
  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  between_copies(streams[0]);
  checkpoint();
  between_kernels(0);
  with_a_waiting_thread(streams[0], streams[1]);
  in_order(streams[1]);
  puts("ok");
}
