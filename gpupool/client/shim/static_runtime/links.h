// Where a redirected entry point jumps. No library can be loaded while the loader is still mapping the
// program's, so a link finds its function in the runtime shim at its first call.
#pragma once
#include <stdatomic.h>

typedef struct {
  void *_Atomic target;  // entered with the link's address in r11
  int major;             // of the runtime's version
  atomic_bool named;
  char name[];
} Link;

// Links are shared by all static runtimes, and never freed. Null if there is no memory.
Link *link_to(int major, const char *name);
