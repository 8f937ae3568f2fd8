// Thrust and CUB, with device printf between the host's own lines.
// Runs three ways.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_histogram.cuh>
#include <numeric>
#include <vector>

#include "check.h"

constexpr int COUNT = 20000, THREADS = 128, BINS = 16;

__global__ void scan_block(const int *in, int *out) {
  using Scan = cub::BlockScan<int, THREADS>;
  __shared__ Scan::TempStorage room;
  int sum;
  Scan(room).ExclusiveSum(in[threadIdx.x], out[threadIdx.x], sum);
  if (!threadIdx.x)
    printf("device: %s sum to %d, or %.2f each\n", "the first values", sum, 1.0 * sum / THREADS);
}

std::vector<int> fetched(const thrust::device_vector<int> &values) {
  std::vector<int> copy(values.size());
  thrust::copy(values.begin(), values.end(), copy.begin());
  return copy;
}

int main() {
  std::vector<int> host(COUNT), wanted(COUNT);
  for (int i = 0; i < COUNT; i++) host[i] = i * 7919L % 10007;
  thrust::device_vector<int> values(host.begin(), host.end()), results(COUNT), bins(BINS);
  EXPECT(thrust::reduce(values.begin(), values.end()) == std::accumulate(host.begin(), host.end(), 0));

  puts("host: before the kernel");
  scan_block<<<1, THREADS>>>(values.data().get(), results.data().get());
  puts("host: after the launch");
  CHECK(cudaDeviceSynchronize());
  puts("host: after the wait");
  EXPECT(results[THREADS - 1] == std::accumulate(host.begin(), host.begin() + THREADS - 1, 0));
  checkpoint();

  thrust::inclusive_scan(values.begin(), values.end(), results.begin());
  std::partial_sum(host.begin(), host.end(), wanted.begin());
  EXPECT(fetched(results) == wanted);
  thrust::sort(values.begin(), values.end());
  std::sort(host.begin(), host.end());
  checkpoint();
  EXPECT(fetched(values) == host);

  size_t size = 0;
  auto histogram = [&](void *room) {
    CHECK(cub::DeviceHistogram::HistogramEven(room, size, values.data().get(), bins.data().get(), BINS + 1, 0,
                                              BINS * 640, COUNT));
  };
  histogram(nullptr);
  thrust::device_vector<char> room(size);
  histogram(room.data().get());
  wanted.assign(BINS, 0);
  for (int value : host) wanted[value / 640]++;
  EXPECT(fetched(bins) == wanted);
  puts("ok");
}
