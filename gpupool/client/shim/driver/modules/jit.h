// The options of a load or a link, and what the driver answers through them.
#pragma once
#include "core/vgpu.h"

typedef struct {
  JitOptions options;
  void **slots[CU_JIT_NUM_OPTIONS];  // where the program keeps each option's value
  char *logs[OUTCOME_PRODUCT];
  uint32_t log_capacities[OUTCOME_PRODUCT];
} Jit;

CUresult jit_read(Jit *jit, unsigned count, const CUjit_option *options, void **values);
// Forgets where the program wanted answers, for uses after its call has returned.
void jit_detach(Jit *jit);

pthread_mutex_t *outcome_lock(Vgpu *vgpu);
void outcome_unlock(pthread_mutex_t **lock);

// As ENTER. Until the block ends, no other thread's call replaces the executor's outcome.
#define ENTER_FOR_OUTCOME(name, vgpu)                                                      \
  pthread_mutex_t *outcome_ __attribute__((cleanup(outcome_unlock))) = outcome_lock(vgpu); \
  ENTER(name, vgpu)

// Gives the program the logs and figures of the call just made, and returns that call's result.
CUresult jit_answer(Jit *jit, Caller *caller, CUresult result);
// The product of the call just made, to be freed. A zero follows it.
CUresult outcome_take_product(Caller *caller, char **bytes, size_t *size);
