#include "task.h"

#include <stdlib.h>

#include "core/addresses.h"
#include "driver/arrays/box_copies.h"
#include "driver/copies.h"
#include "driver/launches.h"
#include "driver/maths/recordings.h"
#include "graph.h"
#include "memory.h"
#include "private.h"

static void *duplicate(const void *bytes, size_t size) {
  void *copy = malloc(size);
  return copy ? memcpy(copy, bytes, size) : NULL;
}

static CUresult keep_work(Task *task, const Work *work) {
  if (!(task->work = duplicate(work, work->size))) return CUDA_ERROR_OUT_OF_MEMORY;
  // A node's memory must outlast each launch, which therefore need not wait for the copy.
  task->work->uses_pageable = false;
  if (work->kind == WORK_RECORDED) recording_retain(((const RecordedWork *)work)->recording);
  return CUDA_SUCCESS;
}

static CUresult keep_copy(Task *task, const Work *work, const CUDA_MEMCPY3D *copy) {
  task->type = CU_GRAPH_NODE_TYPE_MEMCPY;
  task->context = NULL;
  return (task->copy = duplicate(copy, sizeof *copy)) ? keep_work(task, work) : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult describe_kernel(const CUDA_KERNEL_NODE_PARAMS_v3 *given, const Task *replaced, Task *task) {
  Function function;
  if (!given->func && !given->kern) return CUDA_ERROR_INVALID_VALUE;
  if (!given->func && given->ctx) TRY(context_find(given->ctx, &task->context));
  TRY(function_resolve(given->func ? given->func : (CUfunction)given->kern, task->context, &function));
  task->context = function.context;
  LaunchWork *launch = LAUNCH_ON_STACK(function);
  const LaunchOptions *options = replaced ? &((LaunchWork *)replaced->work)->options : NULL;
  TRY(launch_describe(&function, SHAPE_OF(given), options, given->kernelParams, given->extra, launch));
  return keep_work(task, &launch->work);
}

static bool is_plain_row(const CUDA_MEMCPY3D *copy) {
  CUmemorytype types[] = {copy->srcMemoryType, copy->dstMemoryType};
  for (int side = 0; side < 2; side++)
    if (types[side] != CU_MEMORYTYPE_HOST && types[side] != CU_MEMORYTYPE_DEVICE &&
        types[side] != CU_MEMORYTYPE_UNIFIED)
      return false;
  return copy->Height == 1 && copy->Depth == 1 && !(copy->srcY | copy->srcZ | copy->dstY | copy->dstZ);
}

static CUresult describe_copy(const CUDA_MEMCPY3D *copy, Task *task) {
  if (!copy->WidthInBytes || !copy->Height || !copy->Depth) return CUDA_ERROR_INVALID_VALUE;
  if (!is_plain_row(copy)) {
    BoxCopyWork box;
    TRY(box_copy_describe(copy, &box));
    return keep_copy(task, &box.work, copy);
  }
  CopyWork row;
  CUdeviceptr to = copy->dstMemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)copy->dstHost : copy->dstDevice;
  CUdeviceptr from = copy->srcMemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)copy->srcHost : copy->srcDevice;
  TRY(copy_describe(to + copy->dstXInBytes, from + copy->srcXInBytes, copy->WidthInBytes, &row));
  return keep_copy(task, &row.work, copy);
}

static CUresult describe_fill(const CUDA_MEMSET_NODE_PARAMS_v2 *given, Task *task) {
  FillWork fill;
  if (!given->width || !given->height) return CUDA_ERROR_INVALID_VALUE;
  TRY(given->ctx ? context_find(given->ctx, &task->context) : context_current(&task->context));
  TRY(fill_describe(&(CUDA_MEMSET_NODE_PARAMS){given->dst, given->pitch, given->value, given->elementSize,
                                               given->width, given->height},
                    &fill));
  return keep_work(task, &fill.work);
}

static CUresult describe_host(const CUDA_HOST_NODE_PARAMS_v2 *given, Task *task) {
  HostWork host = host_describe(given->fn, given->userData);
  return given->fn ? keep_work(task, &host.work) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult describe_event(CUevent event, Task *task) {
  Context *context = NULL;
  ObjectId id;
  if (handle_find(event, KIND_EVENT, &context, &id)) return CUDA_ERROR_INVALID_VALUE;
  bool records = task->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD;
  EventWork work = records ? record_describe(id, 0) : wait_describe(id, 0);
  task->context = records ? context : NULL;
  task->event = event;
  return keep_work(task, &work.work);
}

static CUresult describe_child(const CUDA_CHILD_GRAPH_NODE_PARAMS *given, Task *task) {
  Graph *graph;
  TRY(graph_find(given->graph, &graph));
  if (given->ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE) {
    if (graph_has_memory_nodes(graph)) return CUDA_ERROR_NOT_SUPPORTED;
    TRY(graph_clone(graph, true, &graph));
  } else if (given->ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE || graph->is_child || graph->captures) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  graph->is_child = true;
  task->child = graph;
  return CUDA_SUCCESS;
}

static CUresult describe(const CUgraphNodeParams *given, const Task *replaced, Task *task) {
  switch (given->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return describe_kernel(&given->kernel, replaced, task);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return describe_copy(&given->memcpy.copyParams, task);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return describe_fill(&given->memset, task);
    case CU_GRAPH_NODE_TYPE_HOST:
      return describe_host(&given->host, task);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return describe_child(&given->graph, task);
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return describe_event(given->eventWait.event, task);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return describe_event(given->eventRecord.event, task);
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      return NOT_SERVED("a graph node for external semaphores");
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return NOT_SERVED("a graph node for stream memory operations");
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      return NOT_SERVED("a conditional graph node");
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

static CUresult finish(CUresult result, Task *task) {
  if (result) task_free(task);
  return result;
}

static void begin(Task *task, CUgraphNodeType type) {
  memset(task, 0, sizeof *task);
  task->type = type;
}

CUresult task_describe(const CUgraphNodeParams *given, const Task *replaced, Task *task) {
  if (!given || (replaced && replaced->type != given->type)) return CUDA_ERROR_INVALID_VALUE;
  begin(task, given->type);
  return finish(describe(given, replaced, task), task);
}

bool is_host_memory(CUdeviceptr address) {
  Allocation found;
  return !address_find(address, 0, &found) &&
         (found.type == MEMORY_PAGEABLE || found.type == MEMORY_PINNED || found.type == MEMORY_REGISTERED);
}

static CUresult capture_copy(const CopyWork *row, Task *task) {
  CUDA_MEMCPY3D copy = {.WidthInBytes = row->size, .Height = 1, .Depth = 1};
  if (is_host_memory(row->from))
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = (void *)row->from;
  else
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE, copy.srcDevice = row->from;
  if (is_host_memory(row->to))
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = (void *)row->to;
  else
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE, copy.dstDevice = row->to;
  return keep_copy(task, &row->work, &copy);
}

static CUresult capture_launch(const Work *work, Task *task) {
  task->type = CU_GRAPH_NODE_TYPE_KERNEL;
  TRY(keep_work(task, work));
  // When the graph runs, the kernel before it need not be the one that it may overlap.
  LaunchOptions *options = &((LaunchWork *)task->work)->options;
  options->given &= ~OPTION_BIT(PROGRAMMATIC_STREAM_SERIALIZATION);
  options->overlaps_previous = 0;
  return CUDA_SUCCESS;
}

static CUresult capture(const Work *work, Task *task) {
  switch (work->kind) {
    case WORK_LAUNCH:
      return capture_launch(work, task);
    case WORK_COPY:
      return capture_copy((const CopyWork *)work, task);
    case WORK_COPY_3D:
      return keep_copy(task, work, &((const BoxCopyWork *)work)->copy);
    case WORK_FILL:
      task->type = CU_GRAPH_NODE_TYPE_MEMSET;
      return keep_work(task, work);
    case WORK_HOST_FUNCTION:
      task->type = CU_GRAPH_NODE_TYPE_HOST;
      task->context = NULL;
      return keep_work(task, work);
    case WORK_RECORDED:
      return keep_work(task, work);
    case WORK_RECORD:
    case WORK_WAIT:
      task->type =
          work->kind == WORK_RECORD ? CU_GRAPH_NODE_TYPE_EVENT_RECORD : CU_GRAPH_NODE_TYPE_WAIT_EVENT;
      return describe_event(handle_of(work->event), task);
    default:
      return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
}

CUresult task_capture(const Work *work, Context *context, Task *task) {
  begin(task, CU_GRAPH_NODE_TYPE_EMPTY);
  task->context = context;
  return finish(capture(work, task), task);
}

CUresult task_copy(const Task *original, bool visible, Task *copy) {
  *copy = *original;
  copy->work = NULL;
  switch (original->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      copy->arguments = NULL;
      break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return finish(keep_copy(copy, original->work, original->copy), copy);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      TRY(graph_clone(original->child, visible, &copy->child));
      copy->child->is_child = true;
      break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      graph_memory_retain(copy->memory);
      break;
    default:
      break;
  }
  return original->work ? keep_work(copy, original->work) : CUDA_SUCCESS;
}

void task_replace(Task *task, Task *replacement) {
  // Programs go on using the pointers to a kernel's parameters that they were given.
  if (task->type == CU_GRAPH_NODE_TYPE_KERNEL && task->work->size == replacement->work->size) {
    memcpy(task->work, replacement->work, task->work->size);
    task->context = replacement->context;
    task_free(replacement);
  } else {
    task_free(task);
    *task = *replacement;
  }
}

void task_free(Task *task) {
  if (task->work && task->work->kind == WORK_RECORDED)
    recording_release(((RecordedWork *)task->work)->recording);
  free(task->work);
  if (task->type == CU_GRAPH_NODE_TYPE_KERNEL) free(task->arguments);
  if (task->type == CU_GRAPH_NODE_TYPE_MEMCPY) free(task->copy);
  if (task->type == CU_GRAPH_NODE_TYPE_GRAPH && task->child) graph_free(task->child);
  if (is_memory_node(task->type) && task->memory) graph_memory_release(task->memory);
  begin(task, CU_GRAPH_NODE_TYPE_EMPTY);
}
