// Writes a graph out as the nodes of a plan. A child's nodes lie between two empty ones.
#include <stdio.h>
#include <stdlib.h>

#include "core/addresses.h"
#include "driver/copies.h"
#include "driver/launches.h"
#include "driver/maths/objects.h"
#include "driver/maths/recordings.h"
#include "plan.h"
#include "records/graphs.h"

typedef struct {
  const Vgpu *vgpu;
  FILE *nodes, *functions;
  uint32_t count;
} Writer;

static bool lies_on(const Vgpu *vgpu, CUdeviceptr start, size_t size) {
  Allocation found;
  return size && !address_find(start, size, &found) && is_on_device(&found) && found.context->vgpu == vgpu;
}

static bool describe_kernel(Writer *writer, const LaunchWork *launch, PlanNode *node) {
  Context *context = NULL;
  node->kernel.shape = launch->shape;
  node->kernel.options = launch->options;
  node->parameter_bytes = launch->parameter_bytes;
  return !handle_find(launch->function, KIND_FUNCTION, &context, &node->kernel.function) &&
         context->vgpu == writer->vgpu &&
         fwrite(&launch->function, sizeof launch->function, 1, writer->functions);
}

static bool describe(Writer *writer, const Work *work, PlanNode *node) {
  size_t size;
  if (work->kind == WORK_LAUNCH) return describe_kernel(writer, (const LaunchWork *)work, node);
  if (work->kind == WORK_COPY) {
    const CopyWork *copy = (const CopyWork *)work;
    node->copy.to = copy->to, node->copy.from = copy->from, node->copy.size = copy->size;
    return lies_on(writer->vgpu, copy->to, copy->size) && lies_on(writer->vgpu, copy->from, copy->size);
  }
  if (work->kind == WORK_RECORDED) {
    node->type = CU_GRAPH_NODE_TYPE_GRAPH;
    node->recording = ((const RecordedWork *)work)->recording;
    return handle_entry(object_id(node->recording))->context->vgpu == writer->vgpu;
  }
  if (work->kind != WORK_FILL) return false;
  const CUDA_MEMSET_NODE_PARAMS *fill = &((const FillWork *)work)->fill;
  node->fill = (Fill){fill->dst, fill->pitch, fill->width, fill->height, fill->value, fill->elementSize};
  return fill_extent(&node->fill, &size) && lies_on(writer->vgpu, fill->dst, size);
}

static void write_padded(Writer *writer, const void *bytes, size_t size) {
  fwrite(bytes, 1, size, writer->nodes);
  fwrite(&(uint64_t){0}, 1, padded(size) - size, writer->nodes);
}

// Without a task, it is an empty node.
static bool write_node(Writer *writer, const Task *task, const uint32_t *dependencies, size_t count) {
  PlanNode node;
  memset(&node, 0, sizeof node);
  node.type = task ? task->type : CU_GRAPH_NODE_TYPE_EMPTY;
  node.dependency_count = count;
  if (task && !describe(writer, task->work, &node)) return false;
  write_padded(writer, &node, sizeof node);
  if (node.parameter_bytes)
    write_padded(writer, ((LaunchWork *)task->work)->parameters, node.parameter_bytes);
  write_padded(writer, dependencies, count * sizeof *dependencies);
  writer->count++;
  return true;
}

static bool write_graph(Writer *writer, const Graph *graph);

// `numbers` has the plan's number for each of the graph's nodes, and `list` room for as many.
static bool write_nodes(Writer *writer, const Graph *graph, Node **order, uint32_t *numbers, uint32_t *list) {
  uint32_t entrance = writer->count - 1;
  for (size_t i = 0; i < graph->count; i++) {
    const Node *node = order[i];
    size_t count = 0;
    for (; count < node->dependencies.count; count++)
      list[count] = numbers[node->dependencies.items[count].node->index];
    if (!count && graph->is_child) list[count++] = entrance;
    if (!write_node(writer, node->task.work && !node->is_disabled ? &node->task : NULL, list, count))
      return false;
    if (node->task.type == CU_GRAPH_NODE_TYPE_GRAPH && !write_graph(writer, node->task.child)) return false;
    numbers[node->index] = writer->count - 1;
  }
  size_t exits = 0;
  for (size_t i = 0; i < graph->count; i++)
    if (!graph->nodes[i]->dependents.count) list[exits++] = numbers[i];
  return !graph->is_child || !exits || write_node(writer, NULL, list, exits);
}

static bool write_graph(Writer *writer, const Graph *graph) {
  Node **order;
  if (graph_sort(graph, &order)) return false;
  uint32_t *numbers = calloc(2 * graph->count + 1, sizeof *numbers);
  bool is_written = numbers && write_nodes(writer, graph, order, numbers, numbers + graph->count);
  free(numbers);
  free(order);
  return is_written;
}

static bool close_well(FILE *file) {
  bool is_whole = file && !ferror(file);
  return file && !fclose(file) && is_whole;
}

bool plan_write(const Graph *graph, const Vgpu *vgpu, PlanText *text) {
  size_t functions_size;
  *text = (PlanText){0};
  Writer writer = {vgpu, open_memstream(&text->bytes, &text->size),
                   open_memstream((char **)&text->functions, &functions_size), 0};
  bool is_written = writer.nodes && writer.functions && write_graph(&writer, graph);
  is_written &= close_well(writer.nodes);
  is_written &= close_well(writer.functions);
  if (is_written && text->size < MAX_RECORD_SIZE / 2) return true;
  free(text->bytes);
  free(text->functions);
  return false;
}
