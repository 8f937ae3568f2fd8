// A library's work in a graph. The executor captures the one call, and keeps that as a graph of its own.
#pragma once
#include "driver/work.h"

// WORK_RECORDED. Each performance uses up a reference.
typedef struct {
  Work work;
  uint64_t recording;
} RecordedWork;

// With one reference, which is the caller's.
CUresult recording_create(Vgpu *vgpu, RecordedWork *work);
void recording_retain(uint64_t recording);
// Not to be called inside a gate.
void recording_release(uint64_t recording);
