// How the audit library, which sees MPI's calls, reaches the driver shim, which knows the memory.
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const char *call;
  uint64_t address;
  bool is_used;                   // false if the count is zero, or the call only takes the address
  int (*has_cuda_support)(void);  // null if this MPI cannot be asked
} MpiBuffer;

// The driver shim's variable of this type is null until CUDA has started.
typedef void (*_Atomic MpiWatcher)(const MpiBuffer *buffer);
#define MPI_WATCHER "gpupool_mpi_watcher"
