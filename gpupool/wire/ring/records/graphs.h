// What records say of graphs.
#pragma once
#include "records.h"

// A plan is a run of nodes, each after those that it depends on. Each is followed by its kernel's
// parameters, and then by the numbers of its dependencies, both padded to eight bytes.
typedef struct {
  CUgraphNodeType type;  // kernel, memcpy, memset, empty, or graph for a recording
  uint32_t parameter_bytes, dependency_count;
  union {
    struct {
      ObjectId function;
      LaunchShape shape;
      LaunchOptions options;
    } kernel;
    struct {
      CUdeviceptr to, from;
      size_t size;
    } copy;
    Fill fill;
    uint64_t recording;
  };
} PlanNode;

static inline size_t padded(size_t size) { return (size + 7) & ~(size_t)7; }

static inline uint32_t *plan_node_dependencies(const PlanNode *node) {
  return (uint32_t *)((char *)(node + 1) + padded(node->parameter_bytes));
}

static inline size_t plan_node_size(const PlanNode *node) {
  return sizeof *node + padded(node->parameter_bytes) + padded(node->dependency_count * sizeof(uint32_t));
}

#define EACH_NODE(node, plan, size)                                                                         \
  for (const PlanNode *node = (const PlanNode *)(plan); (const char *)node < (const char *)(plan) + (size); \
       node = (const PlanNode *)((const char *)node + plan_node_size(node)))
