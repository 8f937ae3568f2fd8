// Threads that call all the while, through any moves, and one whose wait must not hold up another.
#include <atomic>
#include <thread>
#include <vector>

#include "check.h"

__global__ void add(unsigned *values, unsigned amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

__global__ void linger(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

static std::atomic<bool> done;

static void work(unsigned amount) {
  const int count = 20480;
  cudaStream_t stream;
  unsigned *values, *pinned;
  std::vector<unsigned> pageable(count);
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaMalloc(&values, count * 4));
  CHECK(cudaMemsetAsync(values, 0, count * 4, stream));
  for (unsigned total = 0, round = 0; round < 20 || !done; round++) {
    CHECK(cudaMallocHost(&pinned, count * 4));
    unsigned *host = round % 2 ? pinned : pageable.data();
    for (int i = 0; i < 3; i++, total += amount) add<<<count / 256, 256, 0, stream>>>(values, amount);
    CHECK(cudaMemcpyAsync(host, values, count * 4, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    for (int i = 0; i < count; i++) EXPECT(host[i]++ == total);
    CHECK(cudaMemcpyAsync(values, host, count * 4, cudaMemcpyHostToDevice, stream));
    CHECK(cudaStreamSynchronize(stream));
    total++;
    CHECK(cudaFreeHost(pinned));
  }
  EXPECT_STATUS(cudaSetDevice(-1), cudaErrorInvalidDevice);
}

int main() {
  CHECK(cudaSetDevice(0));
  std::vector<std::thread> workers;
  for (unsigned amount = 1; amount <= 4; amount++) workers.emplace_back(work, amount);
  for (int i = 0; i < 3; i++) checkpoint();
  done = true;
  for (std::thread &worker : workers) worker.join();
  CHECK(cudaGetLastError());  // the workers' errors are their own

  // If the waiter held the others up, the first query after its wait began would find the kernel finished.
  std::atomic<bool> waiting{false};
  linger<<<1, 1>>>(1000000000);
  std::thread waiter([&] {
    CHECK(cudaSetDevice(0));
    waiting = true;
    CHECK(cudaDeviceSynchronize());
  });
  while (!waiting) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_STATUS(cudaStreamQuery(0), cudaErrorNotReady);
  waiter.join();
  puts("ok");
}
