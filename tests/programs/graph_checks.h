// Shared by the programs that test graphs.
#pragma once
#include <atomic>
#include <chrono>
#include <thread>

#include "check.h"

#define SHOW(call) (printf("%s: %d\n", #call, (int)(call)), (void)cudaGetLastError())

// A number's digits tell which kernels ran, and in what order.
static __global__ void append(long *number, int digit) { *number = *number * 10 + digit; }

// Reads a number on the device, once all work has ended, and clears it.
inline long take(long *number) {
  long value;
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(&value, number, sizeof value, cudaMemcpyDeviceToHost));
  CHECK(cudaMemset(number, 0, sizeof value));
  CHECK(cudaDeviceSynchronize());
  return value;
}

#define EXPECT_NUMBER(number, wanted) EXPECT_STATUS(take(number), wanted)

inline long *new_numbers(int count) {
  long *numbers;
  CHECK(cudaMalloc(&numbers, count * sizeof *numbers));
  CHECK(cudaMemset(numbers, 0, count * sizeof *numbers));
  CHECK(cudaDeviceSynchronize());
  return numbers;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t new_event() {
  cudaEvent_t event;
  CHECK(cudaEventCreate(&event));
  return event;
}

inline cudaGraph_t new_graph() {
  cudaGraph_t graph;
  CHECK(cudaGraphCreate(&graph, 0));
  return graph;
}

inline cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned flags = 0) {
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

inline void show_size(const char *title, cudaGraph_t graph) {
  size_t nodes, roots, edges;
  CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
  CHECK(cudaGraphGetRootNodes(graph, nullptr, &roots));
  CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  printf("%s: %zu nodes, %zu roots, %zu edges\n", title, nodes, roots, edges);
}

// The parameters of a node that appends a digit.
struct Append : cudaKernelNodeParams {
  long *number;
  int digit;
  void *arguments[2] = {&number, &digit};
  Append(long *number, int digit)
      : cudaKernelNodeParams{(void *)append, 1, 1, 0, arguments}, number(number), digit(digit) {}
};

inline cudaGraphNode_t add_digit(cudaGraph_t graph, long *number, int digit,
                                 cudaGraphNode_t after = nullptr) {
  cudaGraphNode_t node;
  Append parameters(number, digit);
  CHECK(cudaGraphAddKernelNode(&node, graph, &after, after ? 1 : 0, &parameters));
  return node;
}

// A host function that holds up its stream until the flag is set.
inline void wait_for_flag(void *flag) {
  while (!*(std::atomic<bool> *)flag) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}
