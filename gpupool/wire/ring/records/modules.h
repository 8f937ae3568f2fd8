// What records say of modules and their kernels.
#pragma once
#include <stdbool.h>

#include "cuda_abi.h"

#define MAX_KERNEL_PARAMETERS 1024
#define MAX_PARAMETER_BYTES 32768
typedef struct {
  uint16_t offset, size;
} KernelParameter;

typedef struct {
  int max_threads;
  int max_dynamic_shared;
  uint32_t parameter_count;
  KernelParameter parameters[MAX_KERNEL_PARAMETERS];
} KernelFacts;
