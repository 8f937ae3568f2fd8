// Stream capture: forks and joins, steering, the three modes, and all that ruins a capture.
// Runs three ways.
#include <functional>

#include "graph_checks.h"

static long *numbers;
static cudaStream_t stream, side, blocking;
static cudaEvent_t event;

static void begin(cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
  CHECK(cudaStreamBeginCapture(stream, mode));
}

static cudaGraph_t end(cudaStream_t origin = stream) {
  cudaGraph_t graph;
  CHECK(cudaStreamEndCapture(origin, &graph));
  return graph;
}

static void follow(cudaStream_t later, cudaStream_t earlier) {
  CHECK(cudaEventRecord(event, earlier));
  CHECK(cudaStreamWaitEvent(later, event));
}

static void fork_and_join() {
  static long *pinned, rows[2];
  CHECK(cudaMallocHost(&pinned, 2 * sizeof *pinned));
  cudaEvent_t ended = new_event();
  begin();
  CHECK(cudaMemcpyAsync(numbers, pinned, 8, cudaMemcpyHostToDevice, stream));
  follow(side, stream);
  append<<<1, 1, 0, stream>>>(numbers, 1);
  CHECK(cudaMemsetAsync(numbers + 1, 0, 8, side));
  checkpoint();
  append<<<1, 1, 0, side>>>(numbers + 1, 2);
  follow(stream, side);
  CHECK(cudaMemcpyAsync(pinned, numbers, 16, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaLaunchHostFunc(stream, [](void *) { pinned[0] += pinned[1]; }, nullptr));
  CHECK(cudaMemcpyAsync(numbers, pinned, 8, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemcpy2DAsync(rows, 8, numbers, 16, 8, 2, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaEventRecordWithFlags(ended, stream, cudaEventRecordExternal));
  cudaGraph_t graph = end();
  show_size("fork and join", graph);
  EXPECT_NUMBER(numbers, 0);
  cudaGraphExec_t executable = instantiate(graph);
  pinned[0] = 7;
  for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaEventSynchronize(ended));
  EXPECT(pinned[0] == 733 && rows[0] == 733);
  EXPECT_NUMBER(numbers, 733);
  EXPECT_NUMBER(numbers + 1, 2);
}

static void capture_again_and_update() {
  cudaGraphExec_t executable = nullptr;
  for (int digit = 1; digit <= 3; digit++) {
    CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal));
    append<<<1, 1, 0, cudaStreamPerThread>>>(numbers, digit);
    append<<<1, 1, 0, cudaStreamPerThread>>>(numbers, 0);
    cudaGraph_t graph = end(cudaStreamPerThread);
    cudaGraphExecUpdateResultInfo verdict;
    if (executable)
      CHECK(cudaGraphExecUpdate(executable, graph, &verdict));
    else
      executable = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(executable, stream));
  }
  EXPECT_NUMBER(numbers, 102030);
}

__global__ void count(unsigned long long *total) { atomicAdd(total, 1); }

// Two long branches, launched into two streams in turn.
static void launch_often() {
  const int length = 500, launches = 6;
  begin();
  follow(side, stream);
  for (int i = 0; i < length; i++) count<<<1, 1, 0, i % 2 ? side : stream>>>((unsigned long long *)numbers);
  follow(stream, side);
  CHECK(cudaMemcpyAsync(numbers + 1, numbers, 8, cudaMemcpyDeviceToDevice, stream));
  CHECK(cudaMemsetAsync(numbers + 2, 1, 2, stream));
  cudaGraphExec_t executable = instantiate(end());
  for (int i = 0; i < launches; i++) {
    if (i == launches / 2) checkpoint();
    CHECK(cudaGraphLaunch(executable, i % 2 ? side : stream));
  }
  EXPECT_NUMBER(numbers, length * launches);
  EXPECT_NUMBER(numbers + 1, length * launches);
  EXPECT_NUMBER(numbers + 2, 0x101);
  CHECK(cudaGraphExecDestroy(executable));
}

static void steer() {
  cudaGraph_t graph = new_graph(), reported;
  cudaGraphNode_t first = add_digit(graph, numbers, 1);
  CHECK(cudaStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1, cudaStreamCaptureModeGlobal));
  append<<<1, 1, 0, stream>>>(numbers, 2);
  cudaStreamCaptureStatus status;
  unsigned long long number, side_number;
  const cudaGraphNode_t *last;
  size_t count;
  CHECK(cudaStreamGetCaptureInfo(stream, &status, &number, &reported, &last, nullptr, &count));
  EXPECT(status == cudaStreamCaptureStatusActive && reported == graph && count == 1);
  cudaGraphNode_t inserted = add_digit(graph, numbers, 3, last[0]);
  CHECK(cudaStreamUpdateCaptureDependencies(stream, &inserted, nullptr, 1, cudaStreamSetCaptureDependencies));
  follow(side, stream);
  CHECK(cudaStreamGetCaptureInfo(side, &status, &side_number));
  EXPECT(side_number == number);
  append<<<1, 1, 0, side>>>(numbers, 4);
  follow(stream, side);
  append<<<1, 1, 0, stream>>>(numbers, 5);
  EXPECT(end() == graph);
  CHECK(cudaStreamIsCapturing(side, &status));
  EXPECT(status == cudaStreamCaptureStatusNone);
  show_size("steered", graph);
  CHECK(cudaGraphLaunch(instantiate(graph), stream));
  EXPECT_NUMBER(numbers, 12345);
}

// Prints the call's error, the capture's status after it, and the error with which the capture ends.
static void attempt(const char *title, cudaStream_t origin, cudaStreamCaptureMode mode,
                    std::function<int()> call) {
  CHECK(cudaStreamBeginCapture(origin, mode));
  append<<<1, 1, 0, origin>>>(numbers, 1);
  int error = call();
  cudaStreamCaptureStatus status;
  CHECK(cudaStreamIsCapturing(origin, &status));
  cudaGraph_t graph = nullptr;
  int ending = cudaStreamEndCapture(origin, &graph);
  printf("%s: %d, status %d, ends with %d\n", title, error, status, ending);
  EXPECT(!graph == !!ending);
  cudaGetLastError();
  CHECK(cudaDeviceSynchronize());
}

static int in_thread(std::function<int()> call) {
  int error;
  std::thread([&] { error = call(); }).join();
  return error;
}

static int launch_in(cudaStream_t where, int threads = 1) {
  append<<<1, threads, 0, where>>>(numbers + 3, 0);
  return cudaGetLastError();
}

static int allocate_relaxed(void **memory) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
  int error = cudaMalloc(memory, 8);
  CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
  EXPECT(mode == cudaStreamCaptureModeRelaxed);
  return error;
}

#define ATTEMPT_IN(origin, mode, ...)                                                \
  attempt(#origin ", " #mode ", " #__VA_ARGS__, origin, cudaStreamCaptureMode##mode, \
          [&]() -> int { return __VA_ARGS__; })
#define ATTEMPT(...) ATTEMPT_IN(stream, Global, __VA_ARGS__)
#define ELSEWHERE(call) in_thread([&]() -> int { return call; })

static void break_rules() {
  void *memory;
  long value;
  float milliseconds;
  cudaGraph_t graph;
  cudaStreamCaptureStatus status;
  cudaEvent_t fresh = new_event(), old = new_event();
  cudaGraphExec_t executable = instantiate(new_graph());
  CHECK(cudaEventRecord(old, side));
  CHECK(cudaDeviceSynchronize());
  SHOW(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamBeginCapture(stream, (cudaStreamCaptureMode)7));
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamUpdateCaptureDependencies(stream, nullptr, nullptr, 0));
  ATTEMPT(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  ATTEMPT(cudaStreamSynchronize(stream));
  ATTEMPT(cudaStreamQuery(stream));
  ATTEMPT(cudaStreamQuery(stream), cudaGetLastError(), launch_in(stream));
  ATTEMPT(cudaStreamSynchronize(side));
  ATTEMPT(cudaStreamQuery(side));
  ATTEMPT(cudaEventQuery(old));
  ATTEMPT(cudaEventSynchronize(old));
  ATTEMPT_IN(stream, Relaxed, cudaStreamSynchronize(side));
  ATTEMPT_IN(stream, Relaxed, cudaDeviceSynchronize());
  ATTEMPT(launch_in(stream, 2048));
  ATTEMPT(launch_in(side));
  ATTEMPT(launch_in(nullptr));
  ATTEMPT(cudaMemcpy(&value, numbers, 8, cudaMemcpyDeviceToHost));
  ATTEMPT(cudaMemset(numbers + 3, 0, 8));
  ATTEMPT(cudaGraphLaunch(executable, stream));
  ATTEMPT(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void *) {}, nullptr, 0));
  ATTEMPT_IN(blocking, Global, launch_in(nullptr));
  ATTEMPT_IN(blocking, Global, cudaMemcpy(&value, numbers, 8, cudaMemcpyDeviceToHost));
  ATTEMPT_IN(blocking, Global, cudaStreamIsCapturing(nullptr, &status));

  ATTEMPT(cudaStreamWaitEvent(stream, fresh));
  ATTEMPT(cudaStreamWaitEvent(stream, old));
  ATTEMPT(cudaStreamWaitEvent(stream, old, cudaEventWaitExternal));
  ATTEMPT(cudaEventRecord(event, stream), cudaEventQuery(event));
  ATTEMPT(cudaEventRecord(event, stream), cudaEventSynchronize(event));
  ATTEMPT(cudaEventRecord(event, stream), cudaEventElapsedTime(&milliseconds, old, event));
  ATTEMPT(cudaEventRecord(event, stream), cudaStreamWaitEvent(nullptr, event));
  ATTEMPT(follow(side, stream), 0);
  ATTEMPT(follow(side, stream), launch_in(side));
  ATTEMPT(follow(side, stream), cudaStreamEndCapture(side, &graph));
  ATTEMPT(cudaStreamWaitEvent(stream, event));
  SHOW(cudaEventQuery(event));
  SHOW(cudaStreamWaitEvent(side, event));
  CHECK(cudaStreamBeginCapture(side, cudaStreamCaptureModeRelaxed));
  CHECK(cudaEventRecord(event, side));
  begin();
  SHOW(cudaStreamWaitEvent(stream, event));
  SHOW(cudaStreamEndCapture(stream, &graph));
  SHOW(cudaStreamEndCapture(side, &graph));

  ATTEMPT(cudaMalloc(&memory, 8));
  ATTEMPT(cudaMallocHost(&memory, 8));
  ATTEMPT(allocate_relaxed(&memory));
  ATTEMPT(cudaFree(memory));
  ATTEMPT(ELSEWHERE(cudaMalloc(&memory, 8)));
  ATTEMPT_IN(stream, ThreadLocal, cudaMalloc(&memory, 8));
  ATTEMPT_IN(stream, ThreadLocal, ELSEWHERE(cudaMalloc(&memory, 8)));
  ATTEMPT_IN(stream, Relaxed, cudaMalloc(&memory, 8));
  ATTEMPT_IN(stream, Relaxed, cudaFree(memory));
  ATTEMPT_IN(stream, Relaxed, ELSEWHERE(cudaStreamEndCapture(stream, &graph)));
  ATTEMPT(ELSEWHERE(cudaStreamEndCapture(stream, &graph)));
  EXPECT_NUMBER(numbers, 0);
}

int main() {
  numbers = new_numbers(8);
  stream = new_stream(), side = new_stream(), blocking = new_stream(cudaStreamDefault);
  event = new_event();
  fork_and_join();
  capture_again_and_update();
  launch_often();
  steer();
  break_rules();
  puts("ok");
}
