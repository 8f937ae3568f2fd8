#include "jit.h"

#include <stdlib.h>

#include "private.h"

static const struct {
  CUjit_option buffer, size;
} logs[] = {
    [OUTCOME_INFO_LOG] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES},
    [OUTCOME_ERROR_LOG] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
};

static pthread_mutex_t outcome_locks[MAX_VGPUS];

pthread_mutex_t *outcome_lock(Vgpu *vgpu) {
  pthread_mutex_lock(&outcome_locks[vgpu->number]);
  return &outcome_locks[vgpu->number];
}

void outcome_unlock(pthread_mutex_t **lock) { pthread_mutex_unlock(*lock); }

CUresult jit_read(Jit *jit, unsigned count, const CUjit_option *options, void **values) {
  *jit = (Jit){0};
  if (count && (!options || !values)) return CUDA_ERROR_INVALID_VALUE;
  for (unsigned i = 0; i < count; i++) {
    CUjit_option option = options[i];
    if ((unsigned)option >= CU_JIT_NUM_OPTIONS) return CUDA_ERROR_INVALID_VALUE;
    if (JIT_BIT(option) & JIT_LISTS) {
      if (values[i]) return NOT_SERVED("a JIT option that lists symbols");
      continue;
    }
    jit->slots[option] = &values[i];
    jit->options.given |= JIT_BIT(option);
    if (!(JIT_BIT(option) & JIT_LOG_BUFFERS)) jit->options.values[option] = (uintptr_t)values[i];
  }
  for (OutcomePart log = 0; log < OUTCOME_PRODUCT; log++) {
    uint32_t *size = &jit->options.values[logs[log].size];
    if (*size > MAX_JIT_LOG) *size = MAX_JIT_LOG;
    if (jit->slots[logs[log].buffer]) jit->logs[log] = *jit->slots[logs[log].buffer];
    if (jit->logs[log])
      jit->log_capacities[log] = *size;
    else
      jit->options.given &= ~JIT_BIT(logs[log].buffer);
  }
  return CUDA_SUCCESS;
}

void jit_detach(Jit *jit) {
  *jit = (Jit){.options = jit->options};
  jit->options.given &= ~(JIT_LOG_BUFFERS | JIT_OUTPUTS) | JIT_BIT(CU_JIT_THREADS_PER_BLOCK);
}

static CUresult fetch(Caller *caller, OutcomePart part, char *bytes, size_t size) {
  for (size_t done = 0; done < size; done += MAX_INLINE_COPY)
    TRY(send_gpReadOutcome(caller, part, done, bytes + done,
                           size - done < MAX_INLINE_COPY ? size - done : MAX_INLINE_COPY));
  bytes[size] = 0;
  return CUDA_SUCCESS;
}

static CUresult answer(Jit *jit, Caller *caller) {
  Outcome outcome;
  TRY(send_gpDescribeOutcome(caller, &outcome));
  for (OutcomePart log = 0; log < OUTCOME_PRODUCT; log++)
    if (outcome.sizes[log] < jit->log_capacities[log])
      TRY(fetch(caller, log, jit->logs[log], outcome.sizes[log]));
  for (CUjit_option option = 0; option < CU_JIT_NUM_OPTIONS; option++) {
    uint32_t value = outcome.options.values[option];
    if (JIT_BIT(option) & JIT_OUTPUTS && jit->slots[option] && value != jit->options.values[option])
      *jit->slots[option] = (void *)(uintptr_t)(jit->options.values[option] = value);
  }
  return CUDA_SUCCESS;
}

CUresult jit_answer(Jit *jit, Caller *caller, CUresult result) {
  // If the answer cannot be had, the channel has failed, which the next call reports.
  if (jit->options.given & JIT_OUTPUTS) answer(jit, caller);
  return result;
}

CUresult outcome_take_product(Caller *caller, char **bytes, size_t *size) {
  Outcome outcome;
  TRY(send_gpDescribeOutcome(caller, &outcome));
  *size = outcome.sizes[OUTCOME_PRODUCT];
  char *product = *size < MAX_RECORD_SIZE ? malloc(*size + 1) : NULL;
  CUresult result = product ? fetch(caller, OUTCOME_PRODUCT, product, *size) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result)
    free(product);
  else
    *bytes = product;
  return result;
}
