// Holds 1 GiB of managed memory. In each round the host writes to one page, a kernel changes that, and the
// host reads it. Prints the median round.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) do { if (cudaError_t e = (call)) { \
  fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(e)); exit(1); } } while (0)

constexpr size_t COUNT = (1 << 30) / sizeof(int), STRIDE = 1000003;

__global__ void add_one(int *value) { ++*value; }

static double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int main() {
  int *values;
  CHECK(cudaMallocManaged(&values, COUNT * sizeof *values));
  std::fill(values, values + COUNT, 1);  // every page is in use
  add_one<<<1, 1>>>(values);
  CHECK(cudaDeviceSynchronize());
  std::vector<double> rounds;
  for (double end = now() + 0.5; now() < end || rounds.size() < 5;) {
    int round = rounds.size(), *value = values + (round + 1) * STRIDE % COUNT;
    double start = now();
    *value = round + 2;
    add_one<<<1, 1>>>(value);
    CHECK(cudaDeviceSynchronize());
    if (*value != round + 3) return fprintf(stderr, "round %d gave %d\n", round, *value);
    rounds.push_back(now() - start);
  }
  std::sort(rounds.begin(), rounds.end());
  printf("round_ms %f\n", rounds[rounds.size() / 2] * 1e3);
}
