#include "jit.h"

#include <stdlib.h>
#include <string.h>

#include "handlers.h"
#include "process.h"
#include "senders.h"

static Outcome latest;
static char *parts[OUTCOME_PARTS];

static void *open_log(Jit *jit, OutcomePart log, uint32_t size) {
  return jit->logs[log] = allocate(size + 1);
}

CUresult jit_open(Jit *jit, JitOptions given) {
  uint32_t info_size = given.values[CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES];
  uint32_t error_size = given.values[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
  *jit = (Jit){0};
  if (given.given & JIT_LISTS || info_size > MAX_JIT_LOG || error_size > MAX_JIT_LOG)
    return CUDA_ERROR_INVALID_VALUE;
  for (CUjit_option option = 0; option < CU_JIT_NUM_OPTIONS; option++) {
    if (!(given.given & JIT_BIT(option))) continue;
    void *value = (void *)(uintptr_t)given.values[option];
    if (option == CU_JIT_INFO_LOG_BUFFER) value = open_log(jit, OUTCOME_INFO_LOG, info_size);
    if (option == CU_JIT_ERROR_LOG_BUFFER) value = open_log(jit, OUTCOME_ERROR_LOG, error_size);
    jit->options[jit->count] = option;
    jit->values[jit->count++] = value;
  }
  return CUDA_SUCCESS;
}

void jit_close(Jit *jit) {
  for (OutcomePart log = 0; log < OUTCOME_PRODUCT; log++) free(jit->logs[log]);
}

void outcome_append(OutcomePart part, const void *bytes, size_t size) {
  if (!(parts[part] = realloc(parts[part], latest.sizes[part] + size + 1)))
    fatal("its executor ran out of host memory");
  memcpy(parts[part] + latest.sizes[part], bytes, size);
  latest.sizes[part] += size;
}

void outcome_start(const Jit *jit) {
  latest = (Outcome){0};
  for (unsigned i = 0; i < jit->count; i++)
    if (JIT_BIT(jit->options[i]) & JIT_OUTPUTS)
      latest.options.values[jit->options[i]] = (uintptr_t)jit->values[i];
  for (OutcomePart part = 0; part < OUTCOME_PARTS; part++) {
    const char *text = part < OUTCOME_PRODUCT && jit->logs[part] ? jit->logs[part] : "";
    outcome_append(part, text, strlen(text));
  }
}

CUresult serve_gpDescribeOutcome(Outcome *outcome) {
  *outcome = latest;
  return CUDA_SUCCESS;
}

CUresult serve_gpReadOutcome(OutcomePart part, size_t offset, void *bytes, size_t size) {
  if ((unsigned)part >= OUTCOME_PARTS || !size || !range_holds((Range){0, latest.sizes[part]}, offset, size))
    return CUDA_ERROR_INVALID_VALUE;
  memcpy(bytes, parts[part] + offset, size);
  return CUDA_SUCCESS;
}

CUresult outcome_send(Caller *destination) {
  for (OutcomePart part = 0; part < OUTCOME_PARTS; part++)
    TRY(send_gpRestoreOutcome(destination, latest.options, part, parts[part], latest.sizes[part]));
  return CUDA_SUCCESS;
}

CUresult serve_gpRestoreOutcome(JitOptions jit, OutcomePart part, const void *bytes, size_t size) {
  if ((unsigned)part >= OUTCOME_PARTS) return CUDA_ERROR_INVALID_VALUE;
  latest.options = jit;
  latest.sizes[part] = 0;
  outcome_append(part, bytes, size);
  return CUDA_SUCCESS;
}
