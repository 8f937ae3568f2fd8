// One launch. Its blocks are dealt out to workers, which are threads of the host.
#pragma once

#include "device.h"

typedef struct {
  const CompiledKernel *code;
  const char *name;
  Triple shape, block_shape;
  uint32_t resident_blocks;  // as many as the occupancy calls promise to run at once
  uint64_t variables;
  uint64_t workspace;  // where the blocks of a cooperative launch meet; otherwise zero
  uint32_t shared_size, dynamic_shared_size, local_size, parameters_size;
  uint64_t stack_size;  // of the host's, for each thread

  uint64_t number;
  _Atomic uint64_t next_block;
  _Atomic CUresult failure;
  _Atomic bool printed;
  _Alignas(16) uint8_t parameters[];
} Grid;

static inline uint64_t volume(Triple shape) { return (uint64_t)shape.x * shape.y * shape.z; }

// Returns when every block has ended, or one has failed and the others have stopped.
CUresult grid_run(Grid *grid);
// Keeps the first error. Returns whether this was it.
bool grid_fail(Grid *grid, CUresult error);
// A block may be waiting for one that has not started, so one more worker joins if there is room.
void grid_widen(Grid *grid);
