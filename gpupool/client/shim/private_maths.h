// What the driver shim offers the stand-ins of the maths libraries.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "maths_tables.h"
#include "records/maths.h"

#define NO_NOTE INT64_MIN

typedef struct {
  int code;
  const char *name;
} StatusName;

// The library's own codes for what the shim finds wrong.
typedef struct {
  int missing, invalid, failed, unserved;
  const StatusName *names;
} Statuses;

typedef struct {
  int library;
  const Statuses *statuses;
  const char *origin;  // the file that the program would have loaded; empty if it has none
  int (*bind_context)(void);
} StandIn;

typedef struct {
  uint16_t function, replayed_as;
  MathsManner manner;
  enum __attribute__((packed)) { RETURNS_STATUS, RETURNS_NUMBER, RETURNS_TEXT } returns;
  uint8_t count;
  uint64_t key;
  int64_t note;
} Invocation;

#pragma GCC visibility push(default)
void gpupool_register_stand_in(const StandIn *stand_in);
// Of the program's own copy, or zero. It does not start CUDA.
uint32_t gpupool_maths_version(int library);
// It may change the arguments.
uint64_t gpupool_call_maths(const StandIn *stand_in, const Invocation *invocation, MathsArgument *arguments);
// The number that the object's row last noted, or zero.
int64_t gpupool_maths_note(const void *handle);
#pragma GCC visibility pop
