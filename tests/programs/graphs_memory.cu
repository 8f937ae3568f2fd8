// Graphs that allocate and free, and graphs whose kernels use the host's memory.
// Runs three ways.
#include "graph_checks.h"

static long *numbers;
static cudaStream_t stream;

static long *add_allocation(cudaGraph_t graph, cudaGraphNode_t *node, size_t size = 1 << 20) {
  cudaMemAllocNodeParams wanted = {};
  wanted.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.poolProps.location = {cudaMemLocationTypeDevice, 0};
  wanted.bytesize = size;
  cudaGraphNode_t after = *node;
  cudaError_t error = cudaGraphAddMemAllocNode(node, graph, &after, after ? 1 : 0, &wanted);
  return error ? (printf("allocation of %zu: %d\n", size, cudaGetLastError()), nullptr) : (long *)wanted.dptr;
}

static cudaGraphNode_t add_copy(cudaGraph_t graph, long *to, long *from, cudaGraphNode_t after) {
  cudaGraphNode_t node;
  CHECK(cudaGraphAddMemcpyNode1D(&node, graph, &after, after ? 1 : 0, to, from, 8, cudaMemcpyDeviceToDevice));
  return node;
}

static void use_scratch_memory() {
  cudaGraph_t graph = new_graph(), clone;
  cudaGraphNode_t node = nullptr, freeing, unused;
  long *scratch[2];
  for (int i = 0; i < 2; i++) {
    scratch[i] = add_allocation(graph, &node);
    node = add_copy(graph, numbers, scratch[i],
                    add_digit(graph, scratch[i], i + 1, add_copy(graph, scratch[i], numbers, node)));
    CHECK(cudaGraphAddMemFreeNode(&freeing, graph, &node, 1, scratch[i]));
    node = freeing;
  }
  EXPECT(scratch[0] == scratch[1]);
  void *freed;
  CHECK(cudaGraphMemFreeNodeGetParams(freeing, &freed));
  EXPECT(freed == scratch[1]);
  cudaGraphExec_t executable = instantiate(graph), second;
  for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(executable, stream));
  EXPECT_NUMBER(numbers, 1212);
  SHOW(cudaGraphInstantiate(&second, graph));
  SHOW(cudaGraphClone(&clone, graph));
  SHOW(cudaGraphAddChildGraphNode(&unused, new_graph(), nullptr, 0, graph));
  SHOW(cudaGraphDestroyNode(freeing));
  SHOW(cudaGraphAddMemFreeNode(&unused, graph, &freeing, 1, scratch[1]));
  SHOW(cudaGraphAddMemFreeNode(&unused, graph, &freeing, 1, numbers));
  add_allocation(graph, &node, 0);
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphExecDestroy(instantiate(graph)));
  CHECK(cudaGraphDestroy(graph));
}

static void leave_memory_allocated() {
  cudaGraph_t producing = new_graph(), consuming = new_graph();
  cudaGraphNode_t node = nullptr, freeing;
  long *kept = add_allocation(producing, &node);
  add_digit(producing, kept, 7, add_copy(producing, kept, numbers, node));
  node = add_copy(consuming, numbers, kept, nullptr);
  CHECK(cudaGraphAddMemFreeNode(&freeing, consuming, &node, 1, kept));
  cudaGraphExec_t producer = instantiate(producing), consumer = instantiate(consuming);
  CHECK(cudaGraphLaunch(producer, stream));
  SHOW(cudaGraphLaunch(producer, stream));
  checkpoint();
  CHECK(cudaGraphLaunch(consumer, stream));
  CHECK(cudaGraphLaunch(producer, stream));
  CHECK(cudaFreeAsync(kept, stream));
  CHECK(cudaGraphLaunch(producer, stream));
  EXPECT_NUMBER(kept, 77);
  CHECK(cudaFree(kept));
  CHECK(cudaGraphExecDestroy(producer));
  producer = instantiate(producing, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(producer, stream));
  for (cudaGraphExec_t each : {producer, consumer}) CHECK(cudaGraphExecDestroy(each));
  for (cudaGraph_t each : {producing, consuming}) CHECK(cudaGraphDestroy(each));
  EXPECT_NUMBER(kept, 77);
  CHECK(cudaFree(kept));
  EXPECT_NUMBER(numbers, 7);
}

static void capture_allocations() {
  long *scratch;
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&scratch, 8 << 20, stream));
  CHECK(cudaMemsetAsync(scratch, 0, 8, stream));
  append<<<1, 1, 0, stream>>>(scratch, 4);
  CHECK(cudaMemcpyAsync(numbers, scratch, 8, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaFreeAsync(scratch, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  show_size("captured", graph);
  cudaGraphExec_t executable = instantiate(graph);
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaGraphLaunch(executable, stream));
  EXPECT_NUMBER(numbers, 4);
  uint64_t bytes;
  CHECK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &bytes));
  EXPECT(bytes >= 8 << 20);
  SHOW(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &bytes));
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaDeviceGraphMemTrim(0));
  CHECK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &bytes));
  SHOW(bytes);
}

static void use_host_memory() {
  long *managed, *mapped;
  CHECK(cudaMallocManaged(&managed, sizeof *managed));
  CHECK(cudaMallocHost(&mapped, sizeof *mapped));
  cudaGraph_t graph = new_graph();
  add_digit(graph, mapped, 2, add_digit(graph, managed, 1));
  cudaGraphExec_t executable = instantiate(graph);
  for (int round = 1; round <= 6; round++) {
    if (round % 2 && round > 1) checkpoint();
    *managed = *mapped = round;
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    EXPECT(*managed == round * 10 + 1 && *mapped == round * 10 + 2);
  }
}

int main() {
  numbers = new_numbers(1);
  stream = new_stream();
  use_scratch_memory();
  leave_memory_allocated();
  capture_allocations();
  use_host_memory();
  puts("ok");
}
