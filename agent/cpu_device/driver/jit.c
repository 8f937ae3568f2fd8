#include "jit.h"

#include <stdio.h>
#include <string.h>

#include "translator.h"

CUresult jit_read(Jit *jit, unsigned count, const CUjit_option *options, void **values) {
  REQUIRE_VALID(!count || (options && values));
  for (unsigned i = 0; i < count; i++) {
    REQUIRE_VALID((unsigned)options[i] < CU_JIT_NUM_OPTIONS);
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) jit->error_log = values[i];
    if (options[i] == CU_JIT_WALL_TIME) jit->wall_time = &values[i];
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
      jit->error_capacity = (uint32_t)(uintptr_t)values[i];
      jit->error_size = &values[i];
    }
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES)
      values[i] = NULL;
  }
  return CUDA_SUCCESS;
}

CUresult jit_translate(Jit *jit, const void *input, size_t size, const char *request, char *path) {
  uint64_t start = nanoseconds();
  CUresult status = translate_quietly(input, size, request, path);
  float milliseconds = (nanoseconds() - start) / 1e6;
  if (jit->wall_time) memcpy(jit->wall_time, &milliseconds, sizeof milliseconds);
  if (status == CUDA_SUCCESS) return status;
  if (jit->error_log && jit->error_capacity) {
    snprintf(jit->error_log, jit->error_capacity, "error   : %s", path);
    *jit->error_size = (void *)strlen(jit->error_log);
  }
  // What only this device lacks is worth a line even so.
  if (!jit->error_log || status == CUDA_ERROR_NO_BINARY_FOR_GPU) report("%s", path);
  return status;
}
