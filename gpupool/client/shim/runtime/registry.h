// The kernels and variables that nvcc's start-up code registers. A module is loaded at its first use.
#pragma once
#include "runtime.h"

typedef struct Symbol Symbol;

// Null unless the program registered this host address, as that kind of thing.
Symbol *registered_kernel(const void *host_address);
Symbol *registered_variable(const void *host_address);

// What the symbol is in one context.
typedef struct Binding {
  CUcontext context;
  CUmodule module;
  const char *name;
  CUfunction function;
  CUdeviceptr alias;
  size_t size;
  struct Binding *next;
} Binding;

// Binds a context first, if this thread has none.
CUresult symbol_bind(Symbol *symbol, const Binding **binding);
CUresult symbol_kernel(Symbol *symbol, CUkernel *kernel);

// What a kernel is in this thread's context. The runtime takes a host function or a cudaKernel_t for one.
int kernel_function(const void *kernel, CUfunction *function);
// The way back: its host function, or else its cudaKernel_t, or else itself.
const void *function_origin(CUfunction function);
