// Options for the driver's compiler and linker, and what it leaves for the program to fetch.
#pragma once
#include "caller.h"

// The driver keeps pointers into one of these for as long as a link lasts.
typedef struct {
  unsigned count;
  CUjit_option options[CU_JIT_NUM_OPTIONS];
  void *values[CU_JIT_NUM_OPTIONS];
  char *logs[OUTCOME_PRODUCT];
} Jit;

CUresult jit_open(Jit *jit, JitOptions given);
void jit_close(Jit *jit);

// Starts a new outcome, with the logs and figures that the driver has written so far.
void outcome_start(const Jit *jit);
void outcome_append(OutcomePart part, const void *bytes, size_t size);
// For a program that may yet come for it, at another executor.
CUresult outcome_send(Caller *destination);
