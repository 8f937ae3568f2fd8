// Cooperative launches, launch attributes, occupancy, and the driver's first way to launch.
// Runs three ways.
// nvcc: -Wno-deprecated-declarations -Xcompiler -Wno-deprecated-declarations
#include <cooperative_groups.h>
#include <cuda.h>

#include <atomic>

#include "check.h"

#define SHOW(call) (printf("%s: %d\n", #call, (int)(call)), (void)cudaGetLastError())

constexpr int THREADS = 128, ROUNDS = 3;

// Each round, every block takes the value of the next one.
__global__ void rotate(int *values) {
  auto grid = cooperative_groups::this_grid();
  for (int round = 0; round < ROUNDS; round++) {
    int next = values[(blockIdx.x + 1) % gridDim.x];
    grid.sync();
    if (threadIdx.x == 0) values[blockIdx.x] = next;
    grid.sync();
  }
}

__global__ void ask_for_grid(int *answer) { *answer = cooperative_groups::this_grid().is_valid(); }

__global__ void __launch_bounds__(256) add(int *total, int whole, float fraction) {
  extern __shared__ int scratch[];
  atomicAdd(total, whole + int(fraction * 4));
}

static int *values;

static int first_value() {
  int value;
  CHECK(cudaMemcpy(&value, values, sizeof value, cudaMemcpyDeviceToHost));
  CHECK(cudaMemset(values, 0, sizeof value));
  return value;
}

static int attribute(cudaDeviceAttr which) {
  int value;
  CHECK(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

template <typename Kernel, typename... Arguments>
static void launch_twice_in_a_graph(cudaLaunchConfig_t config, Kernel kernel, Arguments... arguments) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  config.stream = cudaStreamPerThread;
  CHECK(cudaStreamBeginCapture(config.stream, cudaStreamCaptureModeGlobal));
  for (int node = 0; node < 2; node++) CHECK(cudaLaunchKernelEx(&config, kernel, arguments...));
  CHECK(cudaStreamEndCapture(config.stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, nullptr));
}

static void cooperate() {
  int per_processor;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, rotate, THREADS, 0));
  int blocks = per_processor * attribute(cudaDevAttrMultiProcessorCount);
  int *host = new int[blocks];
  for (int i = 0; i < blocks; i++) host[i] = i;
  CHECK(cudaMemcpy(values, host, blocks * sizeof *host, cudaMemcpyHostToDevice));
  void *arguments[] = {&values};
  CHECK(cudaLaunchCooperativeKernel((void *)rotate, blocks, THREADS, arguments));
  SHOW(cudaLaunchCooperativeKernel((void *)rotate, blocks + 1, THREADS, arguments));
  SHOW(cudaLaunchCooperativeKernel((void *)rotate, 0, THREADS, arguments));
  checkpoint();
  cudaLaunchAttribute together = {cudaLaunchAttributeCooperative};
  together.val.cooperative = 1;
  cudaLaunchConfig_t config = {blocks, THREADS, 0, nullptr, &together, 1};
  CHECK(cudaLaunchKernelEx(&config, rotate, values));
  CHECK(cudaMemcpy(host, values, blocks * sizeof *host, cudaMemcpyDeviceToHost));
  for (int i = 0; i < blocks; i++) EXPECT(host[i] == (i + 2 * ROUNDS) % blocks);

  launch_twice_in_a_graph(config, rotate, values);
  CHECK(cudaMemcpy(host, values, blocks * sizeof *host, cudaMemcpyDeviceToHost));
  for (int i = 0; i < blocks; i++) EXPECT(host[i] == (i + 4 * ROUNDS) % blocks);

  config.gridDim.x++;
  SHOW(cudaLaunchKernelEx(&config, rotate, values));
  CHECK(cudaLaunchCooperativeKernel((void *)ask_for_grid, 1, 1, arguments));
  EXPECT(first_value() == 1);
  delete[] host;
}

static void use_attributes() {
  cudaLaunchAttribute hints[5] = {{cudaLaunchAttributePriority},
                                  {cudaLaunchAttributeIgnore},
                                  {cudaLaunchAttributeProgrammaticStreamSerialization},
                                  {cudaLaunchAttributeAccessPolicyWindow},
                                  {cudaLaunchAttributeMemSyncDomain}};
  hints[0].val.priority = -1;
  hints[2].val.programmaticStreamSerializationAllowed = 1;
  hints[3].val.accessPolicyWindow = {values, 1024, 0.5f, cudaAccessPropertyPersisting,
                                     cudaAccessPropertyStreaming};
  cudaLaunchConfig_t config = {2, 32, 0, nullptr, hints, 5};
  for (int i = 0; i < 2; i++) CHECK(cudaLaunchKernelEx(&config, add, values, 1, 0.5f));
  EXPECT(first_value() == 2 * 64 * 3);
  // The driver refuses to set the second of these on a node.
  for (auto id : {cudaLaunchAttributeIgnore, cudaLaunchAttributePreferredClusterDimension}) {
    hints[1].id = id;
    launch_twice_in_a_graph(config, add, values, 1, 0.5f);
    EXPECT(first_value() == 2 * 64 * 3);
  }

  cudaEvent_t event;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  hints[1].id = cudaLaunchAttributeLaunchCompletionEvent;
  hints[1].val.launchCompletionEvent = {event, 0};
  CHECK(cudaLaunchKernelEx(&config, add, values, 1, 0));
  CHECK(cudaEventSynchronize(event));
  EXPECT(first_value() == 64);

  cudaLaunchAttribute bad = {(cudaLaunchAttributeID)99};
  config = {3, 32, 0, nullptr, &bad, 1};
  SHOW(cudaLaunchKernelEx(&config, add, values, 1, 0));
  bad = {cudaLaunchAttributeClusterDimension};
  bad.val.clusterDim = {2, 1, 1};
  SHOW(cudaLaunchKernelEx(&config, add, values, 2, 0));
  config = {1, 512, 0, nullptr, nullptr, 0};
  SHOW(cudaLaunchKernelEx(&config, add, values, 3, 0));
  EXPECT(first_value() == 0);
}

static size_t bytes_for(int threads) { return threads * 256; }

static void ask_for_occupancy(CUfunction function) {
  int grid, block, header_grid, header_block, blocks;
  for (int limit : {0, 100}) {
    CHECK(cuOccupancyMaxPotentialBlockSize(&grid, &block, function, nullptr, 0, limit));
    CHECK(cudaOccupancyMaxPotentialBlockSize(&header_grid, &header_block, add, 0, limit));
    EXPECT(grid == header_grid && block == header_block && block > 0);
  }
  CHECK(cuOccupancyMaxPotentialBlockSize(&grid, &block, function, bytes_for, 0, 0));
  CHECK(cudaOccupancyMaxPotentialBlockSizeVariableSMem(&header_grid, &header_block, add, bytes_for));
  EXPECT(grid == header_grid && block == header_block);
  size_t room;
  CHECK(cudaOccupancyAvailableDynamicSMemPerBlock(&room, add, 2, 64));
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 64, room));
  EXPECT(room > 0 && blocks >= 2);
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 0, 0));
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(nullptr, add, 32, 0));
  SHOW(cuOccupancyMaxPotentialBlockSize(&grid, &block, function, nullptr, 0, -1));
}

static void set_attributes() {
  const int large = 60 << 10;
  int blocks;
  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, add));
  EXPECT(attributes.maxThreadsPerBlock == 256 && attributes.maxDynamicSharedSizeBytes == 48 << 10);
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 32, large));
  EXPECT(blocks == 0);
  SHOW((add<<<1, 1, large>>>(values, 1, 0), cudaPeekAtLastError()));
  CHECK(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, large));
  CHECK(cudaFuncSetAttribute(add, cudaFuncAttributePreferredSharedMemoryCarveout, 100));
  SHOW(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  SHOW(cudaFuncSetSharedMemConfig(add, cudaSharedMemBankSizeEightByte));
  SHOW(cudaFuncSetSharedMemConfig(add, (cudaSharedMemConfig)7));
  checkpoint();
  CHECK(cudaFuncGetAttributes(&attributes, add));
  EXPECT(attributes.maxDynamicSharedSizeBytes == large && attributes.preferredShmemCarveout == 100);
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 32, large));
  EXPECT(blocks > 0);
  add<<<1, 1, large>>>(values, 5, 0);
  EXPECT(first_value() == 5);
  size_t offset, size;
  CHECK(cudaFuncGetParamInfo((void *)add, 2, &offset, &size));
  EXPECT(offset == 12 && size == 4);
  SHOW(cudaFuncGetParamInfo((void *)add, 3, &offset, &size));
}

static void launch_in_stages(CUfunction function) {
  CHECK(cuFuncSetBlockShape(function, 4, 2, 1));
  CHECK(cuFuncSetSharedSize(function, 64));
  CHECK(cuParamSetv(function, 0, &values, sizeof values));
  CHECK(cuParamSeti(function, 8, 2));
  CHECK(cuParamSetf(function, 12, 0.25f));
  CHECK(cuParamSetSize(function, 16));
  CHECK(cuLaunchGrid(function, 3, 2));
  CHECK(cuLaunchGridAsync(function, 2, 1, nullptr));
  EXPECT(first_value() == (6 + 2) * 8 * 3);
  SHOW(cuFuncSetBlockShape(function, 0, 1, 1));
  SHOW(cuFuncSetBlockShape(function, 2048, 1, 1));
  SHOW(cuParamSeti(function, 1 << 20, 0));
}

// A launch that waits behind a host function gets its error at once too.
static void launch_behind_host_function() {
  static std::atomic<bool> released;
  CHECK(cudaLaunchHostFunc(
      nullptr,
      [](void *) {
        while (!released) continue;
      },
      nullptr));
  SHOW((add<<<1, 257>>>(values, 1, 0), cudaPeekAtLastError()));
  add<<<1, 3>>>(values, 1, 0);
  released = true;
  EXPECT(first_value() == 3);
}

int main() {
  CHECK(cudaMalloc(&values, 1 << 20));
  cooperate();
  use_attributes();
  CUfunction function;
  CHECK(cudaGetFuncBySymbol(&function, (void *)add));
  ask_for_occupancy(function);
  set_attributes();
  launch_in_stages(function);
  launch_behind_host_function();
  puts("ok");
}
