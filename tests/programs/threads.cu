// Threads that call all the while, through any moves, and one whose wait must not hold up another.
// Runs three ways.
#include <atomic>
#include <cstring>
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

// A copy takes its place in the stream as a whole, whatever other threads put in it meanwhile.
static void copy_while_another_thread_fills(size_t bytes) {
  unsigned char *device;
  std::vector<unsigned char> host(bytes);
  std::atomic<bool> copied{false};
  CHECK(cudaMalloc(&device, bytes));
  CHECK(cudaMemset(device, 0, bytes));
  std::thread filler([&] {
    for (int value = 1; !copied; value++) {
      CHECK(cudaMemsetAsync(device, value, bytes));
      CHECK(cudaStreamSynchronize(0));
    }
  });
  for (int round = 0; round < 6; round++) {
    if (round % 2) CHECK(cudaMemcpy(device, host.data(), bytes, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(host.data(), device, bytes, cudaMemcpyDeviceToHost));
    EXPECT(memcmp(host.data(), host.data() + 1, bytes - 1) == 0);
  }
  copied = true;
  filler.join();
}

// If that thread held the others up, a query after it had begun would find the kernel finished.
template <class Wait>
static void query_while_another_thread_waits(Wait wait) {
  std::atomic<bool> waiting{false};
  cudaEvent_t finished;
  CHECK(cudaEventCreate(&finished));
  linger<<<1, 1>>>(2000000000);
  CHECK(cudaEventRecord(finished));
  std::thread waiter([&] {
    CHECK(cudaSetDevice(0));
    waiting = true;
    wait();
  });
  while (!waiting) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_STATUS(cudaEventQuery(finished), cudaErrorNotReady);
  waiter.join();
}

int main(int argument_count, char **) {
  CHECK(cudaSetDevice(0));
  std::vector<std::thread> workers;
  for (unsigned amount = 1; amount <= 4; amount++) workers.emplace_back(work, amount);
  for (int i = 0; i < 3; i++) checkpoint();
  done = true;
  for (std::thread &worker : workers) worker.join();
  CHECK(cudaGetLastError());  // the workers' errors are their own

  const size_t large = 48 << 20;
  char *device, *pinned;
  CHECK(cudaMalloc(&device, large));
  CHECK(cudaMallocHost(&pinned, large));
  query_while_another_thread_waits([&] {
    for (size_t bytes : {large / 4, large})
      CHECK(cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
  });
  // On request only: the driver itself may copy pageable memory in pieces.
  if (argument_count > 1)
    for (size_t bytes : {1 << 20, 8 << 20, 20 << 20}) copy_while_another_thread_fills(bytes);
  puts("ok");
}
