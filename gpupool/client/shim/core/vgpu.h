// A device as the program numbers it. Calls pass through its gate, which a move closes.
#pragma once
#include <semaphore.h>

#include "channel.h"
#include "gate.h"

typedef struct {
  int number;
  pthread_mutex_t attaching;
  _Atomic CUresult attachment;  // "not initialised" until the first call has started an executor
  int wrapper;
  Gate gate;
  Channel *channel;
  _Atomic uint64_t *launches;  // of the whole session
  sem_t threshold_answered;
} Vgpu;

void vgpus_start(void);
void vgpus_disown(void);
CUresult vgpu_find(CUdevice device, Vgpu **vgpu);
Vgpu *vgpu_numbered(int number);
// Starts its executor, the first time.
CUresult vgpu_attach(Vgpu *vgpu);
// Moves it home, and waits for that, if this launch is the one that --switch-threshold names.
void vgpu_count_launch(Vgpu *vgpu);

Vgpu *vgpu_enter(Vgpu *vgpu);
void vgpu_leave(Vgpu **vgpu);

// Declares `name`, the vGPU's channel, which no move replaces before the block ends. Never nest it.
#define ENTER(name, vgpu)                                                 \
  TRY(vgpu_attach(vgpu));                                                 \
  Vgpu *entered_ __attribute__((cleanup(vgpu_leave))) = vgpu_enter(vgpu); \
  Channel *name = entered_->channel

CUresult vgpu_synchronize(Vgpu *vgpu);
// The error that its calls are stuck with, as far as the shim knows, for calls that it answers alone.
CUresult vgpu_failure(Vgpu *vgpu);
CUresult vgpu_fail(Vgpu *vgpu, CUresult failure);
