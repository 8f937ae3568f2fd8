// Rewrites all its pages step after step, and checks each step. It never waits for input: at a line, it
// checks all that it holds and says "checkpoint". At "grow" it takes more memory instead, until the next.
#include <poll.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "check.h"

const size_t BYTES = 4 << 20, PAGES = 256, STRIDE = BYTES / 4 / PAGES, EXTRA_BYTES = 64 << 20;
const unsigned START = 0x01010101;
const int REST_MS = 5;

__device__ unsigned steps_taken;

__global__ void step(unsigned *words, unsigned *managed) {
  unsigned word = ++words[threadIdx.x * STRIDE];
  if (threadIdx.x == PAGES - 1) *managed += word - START - steps_taken++;
}

void check_all(const unsigned *words, unsigned steps) {
  std::vector<unsigned> host(BYTES / 4);
  CHECK(cudaMemcpy(host.data(), words, BYTES, cudaMemcpyDeviceToHost));
  for (size_t i = 0; i < host.size(); i++) EXPECT(host[i] == START + (i % STRIDE ? 0 : steps));
}

int main() {
  unsigned *words, *managed, steps = 0;
  void *extra = nullptr;
  CHECK(cudaMalloc(&words, BYTES));
  CHECK(cudaMemset(words, 1, BYTES));
  CHECK(cudaMallocManaged(&managed, sizeof *managed));
  *managed = 0;
  for (pollfd input = {STDIN_FILENO, POLLIN, 0};;) {
    step<<<1, PAGES>>>(words, managed);
    CHECK(cudaDeviceSynchronize());
    EXPECT(*managed == ++steps);
    if (steps > 1 && !poll(&input, 1, REST_MS)) continue;
    char line[16] = "";
    if (steps > 1 && read(STDIN_FILENO, line, sizeof line - 1) <= 0) break;
    CHECK(cudaFree(extra));
    extra = nullptr;
    if (strcmp(line, "grow\n"))
      check_all(words, steps);
    else
      CHECK(cudaMalloc(&extra, EXTRA_BYTES));
    puts("checkpoint");
    fflush(stdout);
  }
  check_all(words, steps);
  puts("ok");
}
