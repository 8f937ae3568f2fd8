#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "private.h"

void gpupool_complain(const char *format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "gpupool: %s\n", text);
}

CUresult gpupool_unserved(const char *what, atomic_bool *named) {
  if (!atomic_exchange(named, true))
    gpupool_complain(
        "%s is not served, so the program gets \"not supported\". "
        "Do without it, or use `gpupool run --direct` on a machine with a GPU.",
        what);
  return CUDA_ERROR_NOT_SUPPORTED;
}
