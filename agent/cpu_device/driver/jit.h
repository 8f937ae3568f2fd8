// The options of a load or a link. There is no machine code to tune, so only the answers matter.
#pragma once

#include "device.h"

typedef struct {
  char *error_log;
  size_t error_capacity;
  void **error_size, **wall_time;
} Jit;

CUresult jit_read(Jit *jit, unsigned count, const CUjit_option *options, void **values);
// As translate(), but a refusal is explained in the error log if there is one.
CUresult jit_translate(Jit *jit, const void *input, size_t size, const char *request, char *path);
