// Loaded modules and their kernels.
#pragma once

#include <pthread.h>

#include "device.h"

typedef struct Variable {
  struct Variable *next;
  char *name;
  uint64_t offset, size;
} Variable;

typedef struct {
  uint32_t offset, size;
} Parameter;

typedef struct CUfunc_st {
  struct CUfunc_st *next;
  CUmodule module;
  char *name;
  uint32_t architecture, shared_size, local_size, constant_size, max_threads;
  Triple required_shape;  // zeros if any will do
  Parameter *parameters;
  uint32_t parameter_count, parameters_size;
  _Atomic int max_dynamic_shared_size, carveout;

  pthread_mutex_t compiling;  // guards the rest
  CUresult refusal;
  void *library;
  const CompiledKernel *code;
} Kernel;

typedef struct CUmod_st {
  void *image;
  size_t image_size;
  uint64_t variables_start;  // 0 if it has none
  Variable *variables;
  Kernel *kernels;
} Module;

// Fills in a module's variables and kernels from the translator's manifest.
CUresult manifest_read(Module *module, const char *path);

// Compiles the kernel if this is its first launch.
CUresult kernel_code(Kernel *kernel, const CompiledKernel **code);
// How many blocks a multiprocessor runs at once.
uint32_t kernel_occupancy(const Kernel *kernel, uint32_t block_threads, uint64_t dynamic_shared_size);
