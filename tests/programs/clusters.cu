// What only a real GPU does: clusters of blocks, kernels that run out of registers, and branches of a graph
// that run side by side.
// nvcc: -arch=sm_90
#include <cooperative_groups.h>

#include "graph_checks.h"

// Each block adds what the next one of its cluster has in shared memory.
__device__ void exchange(unsigned long long *total) {
  __shared__ int mine;
  auto cluster = cooperative_groups::this_cluster();
  mine = cluster.block_rank() + 1;
  cluster.sync();
  atomicAdd(total, *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks()));
  cluster.sync();
}

__global__ void in_any_cluster(unsigned long long *total) { exchange(total); }
__global__ void __cluster_dims__(2) in_pairs(unsigned long long *total) { exchange(total); }

__global__ void use_many_registers(volatile float *values) {
  float kept[100];
#pragma unroll
  for (int i = 0; i < 100; i++) kept[i] = values[i];
#pragma unroll
  for (int i = 0; i < 100; i++) values[i] = kept[99 - i];
}

// Gives up after about a second.
__global__ void meet(volatile long *mine, volatile long *other) {
  *mine = 1;
  for (int tries = 0; !*other && tries < 1000; tries++) __nanosleep(1000000);
  if (*other) *mine = 2;
}

static long *numbers;
static cudaStream_t stream;

static int launch(void (*kernel)(unsigned long long *), unsigned blocks, unsigned cluster) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {cluster, 1, 1};
  cudaLaunchConfig_t config = {blocks, 1, 0, stream, &attribute, cluster ? 1U : 0U};
  return cudaLaunchKernelEx(&config, kernel, (unsigned long long *)numbers);
}

int main() {
  numbers = new_numbers(128);
  stream = new_stream();
  SHOW(launch(in_any_cluster, 8, 4));
  SHOW(launch(in_pairs, 4, 0));
  SHOW(launch(in_pairs, 4, 2));
  SHOW(take(numbers));
  SHOW(launch(in_any_cluster, 6, 4));
  SHOW(launch(in_any_cluster, 16, 16));
  SHOW(launch(in_pairs, 3, 0));
  SHOW(launch(in_pairs, 4, 4));
  SHOW(cudaFuncSetAttribute(in_any_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  SHOW(launch(in_any_cluster, 32, 32));
  SHOW((use_many_registers<<<1, 1024>>>((float *)numbers), cudaPeekAtLastError()));

  int answer;
  cudaLaunchAttribute four = {cudaLaunchAttributeClusterDimension};
  four.val.clusterDim = {4, 1, 1};
  cudaLaunchConfig_t config = {16, 128, 0, nullptr, &four, 1};
  CHECK(cudaOccupancyMaxActiveClusters(&answer, in_any_cluster, &config));
  SHOW(answer);
  CHECK(cudaOccupancyMaxPotentialClusterSize(&answer, in_any_cluster, &config));
  SHOW(answer);

  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(launch(in_any_cluster, 16, 16));
  CHECK(launch(in_pairs, 2, 0));
  CHECK(cudaStreamEndCapture(stream, &graph));
  for (int side = 0; side < 2; side++) {
    long *mine = numbers + 1 + side, *other = numbers + 2 - side;
    void *arguments[] = {&mine, &other};
    cudaKernelNodeParams parameters = {(void *)meet, 1, 1, 0, arguments};
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  }
  cudaGraphExec_t executable = instantiate(graph);
  for (int round = 0; round < 2; round++) {
    if (round) checkpoint();
    CHECK(cudaGraphLaunch(executable, stream));
    for (int i = 0; i < 3; i++) SHOW(take(numbers + i));
  }
  puts("ok");
}
