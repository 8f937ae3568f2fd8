#include "vgpu.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "driver/visible.h"
#include "moves/moves.h"
#include "pinned.h"
#include "private.h"
#include "session.h"

static Vgpu vgpus[MAX_VGPUS];

void vgpus_start(void) {
  for (int number = 0; number < MAX_VGPUS; number++) {
    vgpus[number] = (Vgpu){
        .number = number,
        .attachment = CUDA_ERROR_NOT_INITIALIZED,
        .wrapper = -1,
    };
    gate_start(&vgpus[number].gate);
    sem_init(&vgpus[number].threshold_answered, 0, 0);
  }
}

void vgpus_disown(void) {
  for (Vgpu *vgpu = vgpus; vgpu < vgpus + MAX_VGPUS; vgpu++) {
    if (vgpu->wrapper >= 0) close(vgpu->wrapper);
    if (vgpu->channel) close(vgpu->channel->caller.ring.lifeline);
    vgpu->wrapper = -1;
    vgpu->channel = NULL;
  }
}

CUresult vgpu_find(CUdevice device, Vgpu **vgpu) {
  TRY(session_check());
  int number = visible_number(device);
  if (number < 0) return CUDA_ERROR_INVALID_DEVICE;
  *vgpu = &vgpus[number];
  return CUDA_SUCCESS;
}

Vgpu *vgpu_numbered(int number) { return &vgpus[number]; }

// Where no executor is to be had, the wrapper tells the user why.
static CUresult attach(Vgpu *vgpu) {
  Message answer;
  vgpu->wrapper = session_connect();
  if (!session_say(vgpu->wrapper, SAY_ATTACH, vgpu->number, pinned_arena()) ||
      !session_hear(vgpu->wrapper, &answer)) {
    gpupool_complain(
        "this process's `gpupool run` has ended, and its GPUs with it. Start the program again.");
    return LINK_LOST;
  }
  if (answer.descriptor_count != 3) return LINK_LOST;
  _Atomic uint64_t *counts =
      mmap(NULL, MAX_VGPUS * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, answer.descriptors[2], 0);
  close(answer.descriptors[2]);
  vgpu->launches = counts + vgpu->number;
  vgpu->channel = channel_open(answer.descriptors[0], answer.descriptors[1]);
  if (!vgpu->channel || counts == MAP_FAILED) return LINK_LOST;
  TRY(pinned_adopt(vgpu));
  pthread_t listener;
  if (!start_thread(&listener, moves_listen, vgpu)) return CUDA_ERROR_OPERATING_SYSTEM;
  pthread_detach(listener);
  return CUDA_SUCCESS;
}

CUresult vgpu_attach(Vgpu *vgpu) {
  TRY(session_check());
  if (vgpu->attachment != CUDA_ERROR_NOT_INITIALIZED) return vgpu->attachment;
  pthread_mutex_lock(&vgpu->attaching);
  if (vgpu->attachment == CUDA_ERROR_NOT_INITIALIZED) {
    vgpu->attachment = attach(vgpu);
    if (vgpu->attachment) shutdown(vgpu->wrapper, SHUT_RDWR);  // so that no move waits for this process
  }
  pthread_mutex_unlock(&vgpu->attaching);
  return vgpu->attachment;
}

Vgpu *vgpu_enter(Vgpu *vgpu) {
  gate_enter(&vgpu->gate);
  return vgpu;
}

void vgpu_leave(Vgpu **vgpu) { gate_leave(&(*vgpu)->gate); }

CUresult vgpu_synchronize(Vgpu *vgpu) {
  ENTER(channel, vgpu);
  CUresult result = send_cuCtxSynchronize(&channel->caller);
  channel_abandon_downloads(channel);
  return result;
}

void vgpu_count_launch(Vgpu *vgpu) {
  if (session.switch_threshold && ++*vgpu->launches == session.switch_threshold &&
      session_say(vgpu->wrapper, SAY_THRESHOLD, 0, -1))
    TEMP_FAILURE_RETRY(sem_wait(&vgpu->threshold_answered));
}

CUresult vgpu_failure(Vgpu *vgpu) {
  ENTER(channel, vgpu);
  return channel->caller.failure;
}

CUresult vgpu_fail(Vgpu *vgpu, CUresult failure) {
  ENTER(channel, vgpu);
  return caller_fail(&channel->caller, failure);
}
