// One version of one driver call, as cuGetProcAddress finds it.
#pragma once
#include <stdbool.h>

typedef struct {
  const char *call;  // null ends the table
  int since;         // the CUDA version that brought it
  bool per_thread;   // its default stream is the thread's own
  int (*function)(void);
} EntryPoint;

extern const EntryPoint entry_points[];
