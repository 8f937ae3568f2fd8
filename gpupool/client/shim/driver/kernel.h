// The detail of a function's handle: enough to pack and check a launch without asking the executor.
#pragma once
#include <stdatomic.h>

#include "records.h"

typedef struct {
  int max_threads;
  _Atomic int max_dynamic_shared;
  atomic_bool has_launched;
  uint32_t parameter_bytes, parameter_count;
  KernelParameter parameters[];
} Kernel;
