// A graph with nodes on two GPUs, allocation nodes under a limit of 64 MiB, and a graph that outlives a
// reset.
#include "graph_checks.h"

static cudaError_t add_allocation(cudaGraph_t graph, size_t size) {
  cudaGraphNode_t node;
  cudaMemAllocNodeParams wanted = {};
  wanted.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.poolProps.location = {cudaMemLocationTypeDevice, 0};
  wanted.bytesize = size;
  return cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &wanted);
}

static void keep_to_the_limit() {
  for (int round = 0; round < 2; round++) {
    cudaGraph_t graph = new_graph();
    CHECK(add_allocation(graph, 40 << 20));
    EXPECT_STATUS(add_allocation(graph, 40 << 20), cudaErrorMemoryAllocation);
    CHECK(cudaGraphDestroy(graph));
  }
}

int main() {
  keep_to_the_limit();
  long *numbers[2];
  cudaStream_t streams[2];
  cudaEvent_t events[2];
  for (int device : {1, 0}) {
    CHECK(cudaSetDevice(device));
    numbers[device] = new_numbers(1), streams[device] = new_stream(), events[device] = new_event();
  }
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  for (int device : {0, 1}) {
    CHECK(cudaSetDevice(device));
    append<<<1, 1, 0, streams[device]>>>(numbers[device], device + 1);
    CHECK(cudaMemcpyAsync(numbers[!device], numbers[device], 8, cudaMemcpyDefault, streams[device]));
    CHECK(cudaEventRecord(events[device], streams[device]));
    CHECK(cudaStreamWaitEvent(streams[!device], events[device]));
  }
  CHECK(cudaStreamEndCapture(streams[0], &graph));
  cudaGraphExec_t executable = instantiate(graph);
  CHECK(cudaGraphLaunch(executable, streams[0]));
  checkpoint();
  CHECK(cudaGraphLaunch(executable, streams[1]));
  CHECK(cudaGraphLaunch(executable, streams[0]));
  CHECK(cudaSetDevice(0));
  EXPECT_NUMBER(numbers[0], 121212);

  cudaGraph_t local = new_graph();
  add_digit(local, numbers[0], 2, add_digit(local, numbers[0], 1));
  CHECK(add_allocation(local, 1 << 20));
  cudaGraphExec_t orphan = instantiate(local);
  CHECK(cudaGraphLaunch(orphan, streams[0]));
  CHECK(cudaDeviceReset());
  long *fresh = new_numbers(1);
  EXPECT(cudaGraphLaunch(orphan, nullptr) != cudaSuccess);
  CHECK(cudaGraphExecDestroy(orphan));
  CHECK(cudaGraphDestroy(local));
  EXPECT_NUMBER(fresh, 0);

  cudaGraphNode_t node;
  cudaGraphNodeParams conditional = {cudaGraphNodeTypeConditional};
  EXPECT_STATUS(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &conditional), cudaErrorNotSupported);
  puts("ok");
}
