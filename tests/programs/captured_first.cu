// The first launch of a file with a __managed__ variable falls in a capture, and the only wait is a timing.
// Runs three ways.
#include "graph_checks.h"

__managed__ long digits = 1;

__global__ void append_two() { digits = 10 * digits + 2; }

int main() {
  cudaStream_t stream = new_stream();
  cudaEvent_t started = new_event(), ended = new_event();
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  append_two<<<1, 1, 0, stream>>>();
  CHECK(cudaStreamEndCapture(stream, &graph));
  checkpoint();
  CHECK(cudaEventRecord(started, stream));
  CHECK(cudaGraphLaunch(instantiate(graph), stream));
  CHECK(cudaEventRecord(ended, stream));
  for (float milliseconds; cudaEventElapsedTime(&milliseconds, started, ended) == cudaErrorNotReady;)
    continue;
  EXPECT(digits == 12);
  puts("ok");
}
