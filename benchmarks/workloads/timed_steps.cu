// timed_steps MIB [LAUNCHES [NAP_MS]]: hot_set.cu's steps, with a size and a time stamp for each. It first
// makes LAUNCHES small launches. It takes the orders of benchmarks/moves/stepper.py, and the value of each turn
// is the number of wrong words.
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <deque>

#define CHECK(call) do { if (cudaError_t e = (call)) { \
  fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(e)); exit(1); } } while (0)

using Word = unsigned long long;
constexpr size_t HOT = (64 << 20) / 8;

__device__ size_t here() { return blockIdx.x * 256ULL + threadIdx.x; }
__device__ Word noise(Word x) { x = (x + 1) * 0x9e3779b97f4a7c15ULL; return (x ^ x >> 29) * 0xbf58476d1ce4e5b9ULL; }
__global__ void fill(Word *words) { words[here()] = noise(here()); }
__global__ void step(Word *words) { words[here()]++; }
__global__ void tick(Word *words) { words[HOT]++; }
__global__ void count_wrong(const Word *words, Word steps, Word ticks, Word *wrong) {
  if (words[here()] != noise(here()) + (here() < HOT ? steps : here() == HOT ? ticks : 0)) atomicAdd(wrong, 1);
}

static double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

static bool has_input() {
  pollfd input = {0, POLLIN};
  return poll(&input, 1, 0) > 0;
}

int main(int argc, char **argv) {
  size_t count = argc > 1 ? (atoll(argv[1]) << 20) / 8 : 0;
  Word ticks = argc > 2 ? atoll(argv[2]) : 0, steps = 0, *words, *counter, wrong;
  int nap_ms = argc > 3 ? atoi(argv[3]) : 0;
  if (count <= HOT) return fputs("give a size in MiB, above the hot set's\n", stderr), 2;
  CHECK(cudaMalloc(&words, count * 8));
  CHECK(cudaMalloc(&counter, 8));
  fill<<<count / 256, 256>>>(words);
  for (Word n = 0; n < ticks; n++) tick<<<1, 1>>>(words);
  CHECK(cudaDeviceSynchronize());

  setvbuf(stdin, nullptr, _IONBF, 0);  // or poll would miss what has been read ahead
  for (char order[32]; fgets(order, sizeof order, stdin);) {
    bool endless = order[0] == 'g';
    std::deque<double> stamps = {now()};  // a vector's growth would show as a long step
    for (long left = atol(order); endless ? !has_input() : left-- > 0; steps++) {
      step<<<HOT / 256, 256>>>(words);
      CHECK(cudaDeviceSynchronize());
      if (nap_ms) usleep(nap_ms * 1000);
      stamps.push_back(now());
    }
    if (endless && !fgets(order, sizeof order, stdin)) break;
    CHECK(cudaMemset(counter, 0, 8));
    count_wrong<<<count / 256, 256>>>(words, steps, ticks, counter);
    CHECK(cudaMemcpy(&wrong, counter, 8, cudaMemcpyDeviceToHost));
    printf("{\"values\": [%llu], \"stamps\": [%.6f", wrong, stamps[0]);
    for (size_t n = 1; n < stamps.size(); n++) printf(", %.6f", stamps[n]);
    puts("]}");
    fflush(stdout);
  }
}
