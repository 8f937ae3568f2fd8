// The executor's own process: how it was started, its threads, and how it ends.
#pragma once
#include <stdbool.h>

typedef struct {
  const char *driver;
  int window, ring, lifeline, commands, ledger, slot;
  int arena;             // -1 unless the program is on this machine
  int parked;            // -1 unless it is only to send this file
  bool trial;            // it sends only enough of that to see whether it could be resumed
  _Atomic bool resumes;  // until a parked file has told it where its ring stands
} Options;

extern Options options;

// Tells the other end of the lifeline why, and exits.
_Noreturn void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Zeroed. Does not return if there is no memory.
void *allocate(unsigned long size);
void *copy_of(const void *bytes, unsigned long size);
// Makes room for one more item.
void *grown(void *array, unsigned long count, unsigned long item_size);
// Detached, with the GPU's context current.
bool start_thread(void (*work)(void *), void *argument);
