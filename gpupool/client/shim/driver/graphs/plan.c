#include "plan.h"

#include <stdlib.h>

#include "core/places.h"
#include "driver/maths/recordings.h"
#include "records/graphs.h"

// The launches of a graph are performed one after another, so it needs no lock.
struct Plan {
  _Atomic unsigned users;
  Context *context;
  uint64_t flags;
  PlanText text;
  char *placed;        // the same nodes, with the pointers to host memory that the executor needs
  CUgraphExec remote;  // the executor's graph
  bool has_launched;
};

typedef struct {
  Work work;
  Plan *plan;
} PlanWork;

static void for_each_recording(const Plan *plan, void (*act)(uint64_t recording)) {
  EACH_NODE(node, plan->text.bytes, plan->text.size) {
    if (node->type == CU_GRAPH_NODE_TYPE_GRAPH) act(node->recording);
  }
}

Plan *plan_create(const Graph *graph, Context *context, uint64_t flags) {
  Plan *plan = malloc(sizeof *plan);
  if (!plan) return NULL;
  *plan =
      (Plan){.users = 1, .context = context, .flags = flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY};
  if (!plan_write(graph, context->vgpu, &plan->text)) {
    free(plan);
    return NULL;
  }
  for_each_recording(plan, recording_retain);
  if ((plan->placed = malloc(plan->text.size))) {
    memcpy(plan->placed, plan->text.bytes, plan->text.size);
    return plan;
  }
  plan_release(plan);
  return NULL;
}

bool plan_suits(const Plan *plan, Stream stream) { return plan->context == stream.context; }

static CUresult remove_remote(void *handle) {
  Context *context = NULL;
  ObjectId id;
  TRY(handle_find(handle, KIND_GRAPH_EXEC, &context, &id));
  ENTER(channel, context->vgpu);
  CUresult result = send_gpRemoveGraph(&channel->caller, id);
  handle_release(id);
  return result;
}

void plan_release(Plan *plan) {
  if (!plan || --plan->users) return;
  remove_remote(plan->remote);
  for_each_recording(plan, recording_release);
  free(plan->text.bytes);
  free(plan->text.functions);
  free(plan->placed);
  free(plan);
}

// Host memory may lie elsewhere than at the last launch, and then the executor's graph is out of date.
static CUresult place_kernel(Plan *plan, size_t offset, size_t size) {
  uint64_t words[size / sizeof(uint64_t) + 1];
  memcpy(words, plan->text.bytes + offset, size);
  TRY(place_parameters(plan->context->vgpu, words, size / sizeof *words));
  if (!memcmp(plan->placed + offset, words, size)) return CUDA_SUCCESS;
  memcpy(plan->placed + offset, words, size);
  remove_remote(plan->remote);
  return CUDA_SUCCESS;
}

static CUresult place_kernels(Plan *plan) {
  const CUfunction *function = plan->text.functions;
  EACH_NODE(node, plan->text.bytes, plan->text.size) {
    if (node->type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    if (handle_of(node->kernel.function) != *function++) return CUDA_ERROR_INVALID_HANDLE;  // unloaded since
    TRY(place_kernel(plan, (const char *)(node + 1) - plan->text.bytes, node->parameter_bytes));
  }
  return CUDA_SUCCESS;
}

static CUresult send_launch(Plan *plan, Stream stream) {
  ObjectId id;
  bool is_new = handle_find(plan->remote, KIND_GRAPH_EXEC, &stream.context, &id);
  ENTER(channel, stream.context->vgpu);
  if (is_new) {
    TRY(handle_create(KIND_GRAPH_EXEC, plan->context, 0, &id));
    handle_entry(id)->destroy = remove_remote;
    plan->remote = handle_of(id);
    TRY(send_gpAddGraph(&channel->caller, id, plan->flags, plan->placed, plan->text.size));
  }
  // The first launch waits, since the driver may know of a reason to refuse it.
  CUresult result = send_gpLaunchGraph(&channel->caller, is_new || !plan->has_launched, id, stream.id);
  plan->has_launched = !result;
  return result;
}

static CUresult perform(const Work *work, Stream stream) {
  Plan *plan = ((const PlanWork *)work)->plan;
  CUresult result = place_kernels(plan);
  if (!result) result = send_launch(plan, stream);
  plan_release(plan);
  return result;
}

CUresult plan_launch(Plan *plan, Stream stream) {
  PlanWork launch = {{WORK_GRAPH, sizeof launch, .perform = perform}, plan};
  plan->users++;
  return work_enqueue(stream, &launch.work);
}
