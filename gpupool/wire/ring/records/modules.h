// What records say of modules and their kernels.
#pragma once

// A smaller image costs less to send than to ask for.
#define SMALLEST_CACHED_IMAGE (128 << 10)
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

// Options of the driver's compiler and linker, as numbers. A log's buffer stays with the program.
typedef struct {
  uint64_t given;  // a bit for each CUjit_option
  uint32_t values[CU_JIT_NUM_OPTIONS];
} JitOptions;
#define JIT_BIT(option) (1ULL << (option))
#define JIT_LOG_BUFFERS (JIT_BIT(CU_JIT_INFO_LOG_BUFFER) | JIT_BIT(CU_JIT_ERROR_LOG_BUFFER))
// Those that the driver answers through.
#define JIT_OUTPUTS                                                \
  (JIT_BIT(CU_JIT_THREADS_PER_BLOCK) | JIT_BIT(CU_JIT_WALL_TIME) | \
   JIT_BIT(CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES) | JIT_BIT(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES))
// Those that point to lists, and so cannot travel, with the lists' lengths.
#define JIT_LISTS                                                                        \
  (JIT_BIT(CU_JIT_GLOBAL_SYMBOL_NAMES) | JIT_BIT(CU_JIT_GLOBAL_SYMBOL_ADDRESSES) |       \
   JIT_BIT(CU_JIT_GLOBAL_SYMBOL_COUNT) | JIT_BIT(CU_JIT_REFERENCED_KERNEL_NAMES) |       \
   JIT_BIT(CU_JIT_REFERENCED_KERNEL_COUNT) | JIT_BIT(CU_JIT_REFERENCED_VARIABLE_NAMES) | \
   JIT_BIT(CU_JIT_REFERENCED_VARIABLE_COUNT))
#define MAX_JIT_LOG (1 << 20)

typedef struct {
  uint32_t number;  // among the link's inputs
  CUjitInputType type;
  char name[256];
  JitOptions options;
} LinkInput;

// What the last load, link or listing left to be fetched. A failed call has logs, but its reply is empty.
typedef enum { OUTCOME_INFO_LOG, OUTCOME_ERROR_LOG, OUTCOME_PRODUCT, OUTCOME_PARTS } OutcomePart;

typedef struct {
  JitOptions options;  // as the driver left them
  uint64_t sizes[OUTCOME_PARTS];
} Outcome;
