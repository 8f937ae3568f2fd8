// What records say of launches.
#pragma once
#include <stdbool.h>
#include <string.h>

#include "cuda_abi.h"

// The keys of cuLaunchKernel's last argument.
#define EXTRA_BUFFER_POINTER ((void *)1)
#define EXTRA_BUFFER_SIZE ((void *)2)

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
} LaunchShape;

typedef struct {
  int values[CU_FUNC_ATTRIBUTE_MAX];
} KernelAttributes;

// The launch attributes that travel, each laid out as CUlaunchAttributeValue has it.
typedef struct {
  uint32_t given;  // a bit for each CUlaunchAttributeID
  int cooperative, priority, overlaps_previous;
  unsigned cluster[3], preferred_cluster[3], cluster_policy;
  unsigned carveout, nvlink_scheduling, sync_domain;
  CUlaunchMemSyncDomainMap sync_domain_map;
  struct {
    CUdeviceptr start;
    size_t size;
    float hit_ratio;
    CUaccessProperty hit, miss;
  } window;
} LaunchOptions;

#define OPTION_BIT(name) (1U << CU_LAUNCH_ATTRIBUTE_##name)
#define OPTION_LIMIT 32

typedef struct {
  uint8_t offset, size;
} OptionPlace;

// Its size is zero if the attribute does not travel.
static inline OptionPlace option_place(unsigned id) {
#define PLACE(name, field) \
  [CU_LAUNCH_ATTRIBUTE_##name] = {offsetof(LaunchOptions, field), sizeof((LaunchOptions *)0)->field}
  static const OptionPlace places[OPTION_LIMIT] = {
      PLACE(ACCESS_POLICY_WINDOW, window),
      PLACE(COOPERATIVE, cooperative),
      PLACE(CLUSTER_DIMENSION, cluster),
      PLACE(CLUSTER_SCHEDULING_POLICY_PREFERENCE, cluster_policy),
      PLACE(PROGRAMMATIC_STREAM_SERIALIZATION, overlaps_previous),
      PLACE(PRIORITY, priority),
      PLACE(MEM_SYNC_DOMAIN_MAP, sync_domain_map),
      PLACE(MEM_SYNC_DOMAIN, sync_domain),
      PLACE(PREFERRED_CLUSTER_DIMENSION, preferred_cluster),
      PLACE(PREFERRED_SHARED_MEMORY_CARVEOUT, carveout),
      PLACE(NVLINK_UTIL_CENTRIC_SCHEDULING, nvlink_scheduling),
  };
#undef PLACE
  return id < OPTION_LIMIT ? places[id] : (OptionPlace){0};
}

static inline CUlaunchAttributeValue option_value(const LaunchOptions *all, unsigned id) {
  CUlaunchAttributeValue value = {0};
  memcpy(&value, (const char *)all + option_place(id).offset, option_place(id).size);
  return value;
}
