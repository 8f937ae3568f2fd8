#include "memory.h"

#include <stdlib.h>

#include "core/heap.h"

struct GraphMemory {
  Range range;
  Vgpu *vgpu;
  _Atomic unsigned references;  // one of them for being allocated
  atomic_bool is_allocated;
};

typedef struct {
  uint64_t now, highest;
} Gauge;

static struct {
  Gauge used, reserved;
} gauges[MAX_VGPUS];
static pthread_mutex_t gauges_lock = PTHREAD_MUTEX_INITIALIZER;

static void gauge_add(Gauge *gauge, int64_t bytes) {
  pthread_mutex_lock(&gauges_lock);
  gauge->now += bytes;
  if (gauge->now > gauge->highest) gauge->highest = gauge->now;
  pthread_mutex_unlock(&gauges_lock);
}

CUdeviceptr graph_memory_address(const GraphMemory *memory) { return memory->range.start; }

bool graph_memory_is_allocated(const GraphMemory *memory) { return memory->is_allocated; }

void graph_memory_retain(GraphMemory *memory) { memory->references++; }

static CUresult free_for_program(CUdeviceptr start);

static GraphMemory *memory_at(CUdeviceptr start) {
  Allocation found;
  bool is_ours = !address_find(start, 0, &found) && found.release == free_for_program;
  return is_ours && found.range.start == start ? found.owner : NULL;
}

void graph_memory_release(GraphMemory *memory) {
  if (--memory->references) return;
  if (memory_at(memory->range.start) == memory) {  // unless the end of its context has taken it
    work_await_held(memory->vgpu);
    vgpu_synchronize(memory->vgpu);
    heap_free(memory->range.start);
  }
  gauge_add(&gauges[memory->vgpu->number].reserved, -memory->range.size);
  free(memory);
}

bool graph_memory_mark(GraphMemory *memory, bool allocated) {
  if (atomic_exchange(&memory->is_allocated, allocated) == allocated) return allocated;
  gauge_add(&gauges[memory->vgpu->number].used, allocated ? memory->range.size : -memory->range.size);
  if (allocated)
    graph_memory_retain(memory);
  else
    graph_memory_release(memory);
  return !allocated;
}

static CUresult free_for_program(CUdeviceptr start) {
  GraphMemory *memory = memory_at(start);
  return memory && graph_memory_mark(memory, false) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult take_memory(Context *context, size_t size, GraphMemory **taken) {
  GraphMemory *memory = malloc(sizeof *memory);
  Allocation allocation = {.range.size = size,
                           .type = MEMORY_DEVICE,
                           .context = context,
                           .release = free_for_program,
                           .owner = memory};
  CUresult result = memory ? heap_place(&allocation) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    free(memory);
    return result;
  }
  *memory = (GraphMemory){.range = allocation.range, .vgpu = context->vgpu};
  gauge_add(&gauges[context->vgpu->number].reserved, size);
  *taken = memory;
  return CUDA_SUCCESS;
}

// The graph's newest node that allocates or frees the memory.
static Node *last_use(const Graph *graph, const GraphMemory *memory) {
  for (size_t i = graph->count; i--;)
    if (is_memory_node(graph->nodes[i]->task.type) && graph->nodes[i]->task.memory == memory)
      return graph->nodes[i];
  return NULL;
}

// The smallest memory that the graph has allocated, and is sure to have freed by then.
static GraphMemory *find_vacant(const Graph *graph, const Edges *dependencies, const Vgpu *vgpu,
                                size_t size) {
  GraphMemory *best = NULL;
  bool *is_earlier = graph_mark_ancestors(graph, dependencies);
  for (size_t i = 0; is_earlier && i < graph->count; i++) {
    const Task *task = &graph->nodes[i]->task;
    if (is_earlier[i] && task->type == CU_GRAPH_NODE_TYPE_MEM_FREE && task->is_vacant &&
        task->memory->vgpu == vgpu && task->memory->range.size >= size &&
        (!best || task->memory->range.size < best->range.size))
      best = task->memory;
  }
  free(is_earlier);
  return best;
}

CUresult task_allocate(Graph *graph, const Edges *dependencies, Context *context, size_t size, Task *task) {
  if (!size || graph->is_child) return CUDA_ERROR_INVALID_VALUE;
  GraphMemory *memory = find_vacant(graph, dependencies, context->vgpu, size);
  *task =
      (Task){.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .context = context, .size = size, .is_first_use = !memory};
  if (memory)
    last_use(graph, memory)->task.is_vacant = false;
  else
    TRY(take_memory(context, size, &memory));
  graph_memory_retain(task->memory = memory);
  return CUDA_SUCCESS;
}

CUresult task_free_memory(Graph *graph, CUdeviceptr address, Task *task) {
  GraphMemory *memory = memory_at(address);
  const Node *last = last_use(graph, memory);
  if (!memory || graph->is_child || (last && last->task.type == CU_GRAPH_NODE_TYPE_MEM_FREE))
    return CUDA_ERROR_INVALID_VALUE;
  *task =
      (Task){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .memory = memory, .is_first_use = !last, .is_vacant = last};
  graph_memory_retain(memory);
  return CUDA_SUCCESS;
}

static CUresult find_gauge(CUdevice device, CUgraphMem_attribute attribute, const void *value,
                           Gauge **gauge) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (!value || (unsigned)attribute > CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH) return CUDA_ERROR_INVALID_VALUE;
  *gauge = attribute <= CU_GRAPH_MEM_ATTR_USED_MEM_HIGH ? &gauges[vgpu->number].used
                                                        : &gauges[vgpu->number].reserved;
  return CUDA_SUCCESS;
}

static bool is_watermark(CUgraphMem_attribute attribute) {
  return attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH || attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value) {
  Gauge *gauge;
  TRY(find_gauge(device, attribute, value, &gauge));
  pthread_mutex_lock(&gauges_lock);
  *(uint64_t *)value = is_watermark(attribute) ? gauge->highest : gauge->now;
  pthread_mutex_unlock(&gauges_lock);
  return CUDA_SUCCESS;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value) {
  Gauge *gauge;
  TRY(find_gauge(device, attribute, value, &gauge));
  if (!is_watermark(attribute) || *(uint64_t *)value) return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&gauges_lock);
  gauge->highest = gauge->now;
  pthread_mutex_unlock(&gauges_lock);
  return CUDA_SUCCESS;
}

// Memory is given back as soon as no graph names it, so none is ever left to trim.
CUresult cuDeviceGraphMemTrim(CUdevice device) {
  Vgpu *vgpu;
  return vgpu_find(device, &vgpu);
}
