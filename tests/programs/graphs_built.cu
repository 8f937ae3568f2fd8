// Graphs that are built node by node: every type of node, questions, clones, updates, and mistakes.
// Runs three ways.
#include <cuda.h>
#include <unistd.h>

#include <cstring>

#include "graph_checks.h"

__device__ long table[4];

__global__ void sum(long *total, const long *first, const long *second) { *total = *first + *second; }

static long *numbers;
static cudaStream_t stream;

static void double_it(void *value) { *(long *)value *= 2; }

// Down to the host, through a host function, and up again by way of a variable.
static void use_every_type() {
  static long rows[2][2], *pinned;
  CHECK(cudaMallocHost(&pinned, 2 * sizeof *pinned));
  long &carried = pinned[1];
  cudaEvent_t started = new_event(), ended = new_event(), awaited = new_event();
  cudaGraph_t graph = new_graph(), child = new_graph();
  cudaGraphNode_t wait, start, fill, branches[2], joint, down, host, up, nested, across, box, out, end;
  add_digit(child, numbers, 5, add_digit(child, numbers, 4));
  cudaMemsetParams zeros = {numbers, 0, 0, 4, 8, 1};
  cudaHostNodeParams call = {double_it, &carried};
  cudaMemcpy3DParms square = {};
  square.srcPtr = make_cudaPitchedPtr(numbers, 32, 32, 2);
  square.dstPtr = make_cudaPitchedPtr(rows, 16, 16, 2);
  square.extent = make_cudaExtent(16, 2, 1);
  square.kind = cudaMemcpyDeviceToHost;
  CHECK(cudaGraphAddEventWaitNode(&wait, graph, nullptr, 0, awaited));
  CHECK(cudaGraphAddEventRecordNode(&start, graph, &wait, 1, started));
  CHECK(cudaGraphAddMemsetNode(&fill, graph, &start, 1, &zeros));
  branches[0] = add_digit(graph, numbers, 1, fill);
  branches[1] = add_digit(graph, numbers + 1, 2, fill);
  CHECK(cudaGraphAddEmptyNode(&joint, graph, branches, 2));
  CHECK(cudaGraphAddMemcpyNode1D(&down, graph, &joint, 1, &carried, numbers + 1, 8, cudaMemcpyDeviceToHost));
  CHECK(cudaGraphAddHostNode(&host, graph, &down, 1, &call));
  CHECK(cudaGraphAddMemcpyNodeToSymbol(&up, graph, &host, 1, table, &carried, 8, 16, cudaMemcpyHostToDevice));
  CHECK(cudaGraphAddChildGraphNode(&nested, graph, &up, 1, child));
  CHECK(cudaGraphAddMemcpyNodeFromSymbol(&across, graph, &nested, 1, numbers + 4, table, 8, 16,
                                         cudaMemcpyDeviceToDevice));
  CHECK(cudaGraphAddMemcpyNode(&box, graph, &across, 1, &square));
  CHECK(cudaGraphAddMemcpyNode1D(&out, graph, &box, 1, pinned, numbers, 8, cudaMemcpyDefault));
  CHECK(cudaGraphAddEventRecordNode(&end, graph, &out, 1, ended));
  CHECK(cudaGraphDestroy(child));
  show_size("every type", graph);
  cudaGraphNode_t all[16];
  size_t count = 16;
  CHECK(cudaGraphGetNodes(graph, all, &count));
  EXPECT(all[0] == wait && all[count - 1] == end && !all[count]);
  for (size_t i = 0; i < count; i++) {
    cudaGraphNodeType type;
    CHECK(cudaGraphNodeGetType(all[i], &type));
    printf("%d%c", type, i + 1 < count ? ' ' : '\n');
  }
  cudaGraphExec_t executable = instantiate(graph);
  CHECK(cudaGraphUpload(executable, stream));
  for (int round = 0; round < 2; round++) {
    if (round) checkpoint();
    *pinned = carried = 0;
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaEventSynchronize(ended));
    EXPECT(*pinned == 145 && carried == 4 && rows[0][0] == 145 && rows[0][1] == 2 && rows[1][0] == 4);
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, started, ended));
  }

  cudaMemcpy3DParms copy;
  CHECK(cudaGraphMemcpyNodeGetParams(down, &copy));
  EXPECT(copy.dstPtr.ptr == &carried && copy.extent.width == 8 && copy.kind == cudaMemcpyDeviceToHost);
  CHECK(cudaGraphMemsetNodeGetParams(fill, &zeros));
  CHECK(cudaGraphHostNodeGetParams(host, &call));
  CHECK(cudaGraphEventWaitNodeGetEvent(wait, &started));
  EXPECT(zeros.width == 8 && call.fn == double_it && started == awaited);
  CHECK(cudaGraphChildGraphNodeGetGraph(nested, &child));
  show_size("child", child);

  cudaGraph_t other_child = new_graph();
  add_digit(other_child, numbers, 7, add_digit(other_child, numbers, 6));
  CHECK(cudaGraphExecChildGraphNodeSetParams(executable, nested, other_child));
  CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, down, &carried, numbers, 8, cudaMemcpyDeviceToHost));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
  EXPECT(*pinned == 167 && carried == 2);
  add_digit(other_child, numbers, 8);
  SHOW(cudaGraphExecChildGraphNodeSetParams(executable, nested, other_child));
  SHOW(cudaGraphExecMemcpyNodeSetParams1D(executable, down, numbers, numbers + 1, 8,
                                          cudaMemcpyDeviceToDevice));
  SHOW(cudaGraphExecMemcpyNodeSetParams(executable, box, &square));
  SHOW(cudaGraphNodeSetEnabled(executable, host, 0));
  SHOW(cudaGraphHostNodeGetParams(fill, &call));
  SHOW(cudaGraphMemsetNodeSetParams(host, &zeros));

  char path[] = "/tmp/graph-XXXXXX", text[8] = "";
  int file = mkstemp(path);
  CHECK(cudaGraphDebugDotPrint(graph, path, cudaGraphDebugDotFlagsVerbose));
  EXPECT(read(file, text, 7) == 7 && !strcmp(text, "digraph") && !unlink(path));
  SHOW(cudaGraphDebugDotPrint(graph, "/no/such/folder", 0));
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphDestroy(graph));
  take(numbers), take(numbers + 1);
}

static void run(cudaGraphExec_t executable, int times = 1) {
  while (times--) CHECK(cudaGraphLaunch(executable, stream));
}

static void rearrange() {
  cudaGraph_t graph = new_graph(), clone;
  cudaGraphNode_t one = add_digit(graph, numbers, 1), two = add_digit(graph, numbers, 2);
  cudaGraphNode_t three = add_digit(graph, numbers, 3, one), found[2], copy;
  CHECK(cudaGraphAddDependencies(graph, &two, &one, nullptr, 1));
  run(instantiate(graph));
  EXPECT_NUMBER(numbers, 213);
  size_t count = 2;
  CHECK(cudaGraphNodeGetDependencies(one, found, nullptr, &count));
  EXPECT(count == 1 && found[0] == two);
  CHECK(cudaGraphNodeGetDependentNodes(one, found, nullptr, &count));
  EXPECT(count == 1 && found[0] == three);

  CHECK(cudaGraphClone(&clone, graph));
  CHECK(cudaGraphNodeFindInClone(&copy, three, clone));
  cudaKernelNodeParams parameters;
  CHECK(cudaGraphKernelNodeGetParams(copy, &parameters));
  EXPECT(parameters.func == (void *)append && *(int *)parameters.kernelParams[1] == 3);
  parameters.kernelParams[1] = new int(9);
  CHECK(cudaGraphKernelNodeSetParams(copy, &parameters));
  CHECK(cudaGraphNodeFindInClone(&copy, two, clone));
  CHECK(cudaGraphDestroyNode(copy));
  run(instantiate(clone));
  run(instantiate(graph));
  EXPECT_NUMBER(numbers, 19213);

  SHOW(cudaGraphAddDependencies(graph, &two, &one, nullptr, 1));
  SHOW(cudaGraphAddDependencies(graph, &one, &one, nullptr, 1));
  SHOW(cudaGraphAddDependencies(clone, &two, &three, nullptr, 1));
  SHOW(cudaGraphRemoveDependencies(graph, &two, &three, nullptr, 1));
  SHOW(cudaGraphNodeFindInClone(&copy, two, clone));
  SHOW(cudaGraphAddDependencies(graph, &three, &two, nullptr, 1));
  cudaGraphExec_t executable;
  cudaGraphInstantiateParams outcome = {};
  SHOW(cudaGraphInstantiateWithParams(&executable, graph, &outcome));
  SHOW(outcome.result_out);
  CHECK(cudaGraphRemoveDependencies(graph, &two, &one, nullptr, 1));
  run(instantiate(graph));
  EXPECT_NUMBER(numbers, 132);
}

static void show_update(const char *title, cudaGraphExec_t executable, cudaGraph_t graph,
                        cudaGraphNode_t blamed) {
  cudaGraphExecUpdateResultInfo verdict = {};
  int error = cudaGraphExecUpdate(executable, graph, &verdict);
  printf("%s: %d, result %d, %s\n", title, error, verdict.result,
         !verdict.errorNode            ? "no node"
         : verdict.errorNode == blamed ? "that node"
                                       : "another node");
  cudaGetLastError();
}

static void update() {
  cudaGraph_t graph = new_graph(), other = new_graph();
  cudaGraphNode_t first = add_digit(graph, numbers, 1), second = add_digit(graph, numbers, 2, first), node;
  cudaGraphExec_t executable = instantiate(graph);
  run(executable, 2);
  Append three(numbers, 3);
  CHECK(cudaGraphExecKernelNodeSetParams(executable, second, &three));
  run(executable);
  CHECK(cudaGraphNodeSetEnabled(executable, first, 0));
  run(executable);
  checkpoint();
  run(executable);
  EXPECT_NUMBER(numbers, 12121333);

  // Nodes are paired by their edges, not by their age.
  cudaGraphNode_t later = add_digit(other, numbers, 5), earlier = add_digit(other, numbers, 4);
  show_update("no edge", executable, other, earlier);
  CHECK(cudaGraphAddDependencies(other, &earlier, &later, nullptr, 1));
  show_update("alike", executable, other, nullptr);
  run(executable);
  unsigned enabled;
  CHECK(cudaGraphNodeGetEnabled(executable, first, &enabled));
  CHECK(cudaGraphNodeSetEnabled(executable, first, !enabled));
  run(executable, 3);
  EXPECT_NUMBER(numbers, 5454545);

  cudaLaunchAttributeValue value = {};
  value.cooperative = 1;
  CHECK(cudaGraphKernelNodeSetAttribute(later, cudaLaunchAttributeCooperative, &value));
  show_update("cooperative", executable, other, later);
  CHECK(cudaGraphKernelNodeCopyAttributes(earlier, later));
  CHECK(cudaGraphKernelNodeGetAttribute(earlier, cudaLaunchAttributeCooperative, &value));
  SHOW(value.cooperative);
  run(instantiate(other));
  other = new_graph();
  earlier = add_digit(other, numbers, 6);
  show_update("fewer", executable, other, earlier);
  CHECK(cudaGraphAddEmptyNode(&node, other, &earlier, 1));
  show_update("another type", executable, other, node);
  SHOW(cudaGraphExecKernelNodeSetParams(executable, earlier, &three));
  CHECK(cudaGraphDestroy(graph));
  run(executable);
  EXPECT_NUMBER(numbers, 4545);
}

// The launches wait behind a host function while their graph is changed, and then destroyed.
static void outlive() {
  static std::atomic<bool> released, destroyed;
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t node = add_digit(graph, numbers, 1);
  cudaUserObject_t object;
  CHECK(cudaUserObjectCreate(
      &object, nullptr, [](void *) { destroyed = true; }, 1, cudaUserObjectNoDestructorSync));
  SHOW(cudaUserObjectRetain(object, 0));
  CHECK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  cudaGraphExec_t executable = instantiate(graph);
  cudaStream_t other = new_stream();
  run(executable);
  CHECK(cudaLaunchHostFunc(stream, wait_for_flag, &released));
  run(executable);
  Append two(numbers, 2);
  CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &two));
  CHECK(cudaGraphLaunch(executable, other));
  CHECK(cudaGraphExecDestroy(executable));
  CHECK(cudaGraphDestroy(graph));
  usleep(20000);
  EXPECT(cudaStreamQuery(other) == cudaErrorNotReady && !destroyed);
  released = true;
  EXPECT_NUMBER(numbers, 112);
  for (int tries = 0; !destroyed && tries < 5000; tries++) usleep(1000), cudaDeviceSynchronize();
  EXPECT(destroyed);
}

static void use_general_and_older_calls() {
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t fill, kernel, from, to;
  cudaGraphNodeParams general = {cudaGraphNodeTypeMemset};
  general.memset = {numbers + 1, 0, 3, 1, 1, 1};
  CHECK(cudaGraphAddNode(&fill, graph, nullptr, nullptr, 0, &general));
  long *part = numbers + 1;
  void *arguments[] = {&numbers, &part, &part};
  CUDA_KERNEL_NODE_PARAMS parameters = {nullptr, 1, 1, 1, 1, 1, 1, 0, arguments};
  CHECK(cudaGetFuncBySymbol(&parameters.func, (void *)sum));
  CHECK(cuGraphAddKernelNode(&kernel, graph, &fill, 1, &parameters));
  cudaGraphExec_t executable = instantiate(graph);
  general.memset.value = 4;
  CHECK(cudaGraphExecNodeSetParams(executable, fill, &general));
  CHECK(cuGraphLaunch(executable, nullptr));
  EXPECT_NUMBER(numbers, 8);

  CUresult (*get_edges)(CUgraph, CUgraphNode *, CUgraphNode *, size_t *);
  CHECK(cuGetProcAddress("cuGraphGetEdges", (void **)&get_edges, 12000, 0, nullptr));
  size_t count = 1;
  CHECK(get_edges(graph, &from, &to, &count));
  EXPECT(from == fill && to == kernel);
}

static void make_mistakes() {
  cudaGraph_t graph = new_graph(), unused;
  cudaGraphExec_t executable;
  cudaGraphNode_t node, twice[2];
  twice[0] = twice[1] = add_digit(graph, numbers, 1);
  SHOW(cudaGraphCreate(&unused, 1));
  SHOW(cudaGraphDestroy(nullptr));
  SHOW(cudaGraphLaunch(nullptr, stream));
  SHOW(cudaGraphExecDestroy(nullptr));
  SHOW(cudaGraphInstantiate(&executable, graph, 1 << 10));
  SHOW(cudaGraphAddEmptyNode(&node, graph, twice, 2));
  SHOW(cudaGraphAddEmptyNode(&node, graph, nullptr, 1));
  SHOW(cudaGraphAddEmptyNode(&node, new_graph(), twice, 1));
  SHOW(cudaGraphAddEventRecordNode(&node, graph, nullptr, 0, nullptr));
  SHOW(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, numbers, numbers + 1, 0, cudaMemcpyDeviceToDevice));
  SHOW(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, numbers, nullptr, 8, cudaMemcpyHostToDevice));
  SHOW(cudaGraphAddMemcpyNodeToSymbol(&node, graph, nullptr, 0, table, numbers, 8, 32,
                                      cudaMemcpyDeviceToDevice));
  cudaMemsetParams odd_fill = {numbers, 0, 0, 3, 1, 1};
  SHOW(cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &odd_fill));
  cudaHostNodeParams no_call = {};
  SHOW(cudaGraphAddHostNode(&node, graph, nullptr, 0, &no_call));
  Append too_wide(numbers, 1), no_kernel(numbers, 1);
  too_wide.blockDim = 2048;
  no_kernel.func = nullptr;
  SHOW(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &too_wide));
  SHOW(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &no_kernel));
  show_size("after mistakes", graph);
  run(instantiate(new_graph()));
}

int main() {
  numbers = new_numbers(8);
  stream = new_stream();
  use_every_type();
  rearrange();
  update();
  outlive();
  use_general_and_older_calls();
  make_mistakes();
  CHECK(cudaDeviceSynchronize());
  puts("ok");
}
