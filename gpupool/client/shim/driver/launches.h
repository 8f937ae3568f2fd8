// Launches, as work.
#pragma once
#include <alloca.h>

#include "kernel.h"
#include "work.h"

typedef struct {
  Work work;
  CUfunction function;
  LaunchShape shape;
  LaunchOptions options;
  uint32_t parameter_bytes;
  uint64_t parameters[];
} LaunchWork;

// Room for a launch of the function, until the caller returns.
#define LAUNCH_ON_STACK(function) alloca(sizeof(LaunchWork) + (function).kernel->parameter_bytes)

#define SHAPE_OF(config)                                                          \
  ((LaunchShape){{(config)->gridDimX, (config)->gridDimY, (config)->gridDimZ},    \
                 {(config)->blockDimX, (config)->blockDimY, (config)->blockDimZ}, \
                 (config)->sharedMemBytes})

// Checks what CUDA checks at once, and packs the parameters. The options may be null.
CUresult launch_describe(const Function *function, LaunchShape shape, const LaunchOptions *options,
                         void **parameters, void **extra, LaunchWork *work);

// launch_checks.c
CUresult launch_check(const Function *function, const LaunchShape *shape, const LaunchOptions *options);
// Fails for an attribute that does not travel.
CUresult option_set(LaunchOptions *options, CUlaunchAttributeID id, const CUlaunchAttributeValue *value);
// Leaves out the attributes that name events.
CUresult options_read(const CUlaunchConfig *config, LaunchOptions *options);
// Null for most attributes.
CUevent event_named_by(const CUlaunchAttribute *attribute);
// The device's attributes, of which only those that are the same on all GPUs of a model may be read.
CUresult device_limits(Vgpu *vgpu, const int **attributes);
