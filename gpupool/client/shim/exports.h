// For the generated lists of a library's symbols. It declares no CUDA types, so any stub fits any call.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "entry_point.h"

// Each library has its own, which fails the way that its other calls do.
int refuse_call(const char *call, atomic_bool *named);

#define SERVED(name) int name(void);
#define UNSERVED(name)                                    \
  __attribute__((visibility("default"))) int name(void) { \
    static atomic_bool named;                             \
    return refuse_call(#name, &named);                    \
  }
