#include "moves.h"

#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "mirrors/mirrors.h"
#include "pinned.h"
#include "private.h"
#include "session.h"

#define PAUSE_DEADLINE_SECONDS 30
#define LONGEST_POLL_US 2000

// gpupool/client/attachment.py has the words for these.
typedef enum {
  PAUSED,
  DESTINATION_UNUSABLE,
  OTHER_MODEL,
  STILL_BUSY,
  CONTEXT_FAILED,
  NO_ROOM_FOR_MIRRORS,
} PauseOutcome;

static bool is_past(const struct timespec *deadline) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec > deadline->tv_sec;
}

// It asks rather than waits, because a kernel may run for longer than a move can be allowed to take.
static PauseOutcome drain(Vgpu *vgpu, const struct timespec *deadline) {
  Channel *channel = vgpu->channel;
  CUresult result;
  for (int nap = 50; (result = send_gpQueryIdle(&channel->caller)) == CUDA_ERROR_NOT_READY; usleep(nap)) {
    if (is_past(deadline)) return STILL_BUSY;
    if (nap < LONGEST_POLL_US) nap *= 2;
    mirrors_push_paused(vgpu);  // a kernel may be waiting for the host
  }
  // The wait lands the last downloads, and brings what kernels have printed.
  return result || send_cuCtxSynchronize(&channel->caller) ? CONTEXT_FAILED : PAUSED;
}

// Leaves the gate closed if, and only if, it succeeds.
static PauseOutcome pause_for(Vgpu *vgpu, Channel *next) {
  if (!next || pinned_share_all(next)) return DESTINATION_UNUSABLE;
  if (strcmp(next->facts.name, vgpu->channel->facts.name)) return OTHER_MODEL;
  struct timespec deadline;
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_sec += PAUSE_DEADLINE_SECONDS;
  if (pthread_rwlock_clockwrlock(&vgpu->gate, CLOCK_MONOTONIC, &deadline)) return STILL_BUSY;
  PauseOutcome outcome = drain(vgpu, &deadline);
  if (outcome == PAUSED && mirrors_prepare_move(vgpu, next))
    outcome = vgpu->channel->caller.failure ? CONTEXT_FAILED
              : next->caller.failure        ? DESTINATION_UNUSABLE
                                            : NO_ROOM_FOR_MIRRORS;
  if (outcome != PAUSED) pthread_rwlock_unlock(&vgpu->gate);
  return outcome;
}

static bool hear_verdict(Vgpu *vgpu) {
  Message message;
  while (session_hear(vgpu->wrapper, &message) && message.saying != SAY_ABORT) {
    if (message.saying == SAY_COMMIT) return true;
    if (message.saying == SAY_GO_ON) sem_post(&vgpu->threshold_answered);
  }
  return false;
}

static void move(Vgpu *vgpu, const Message *order) {
  Channel *spare = channel_open(order->descriptors[0], order->descriptors[1]);
  pinned_freeze();
  PauseOutcome outcome = pause_for(vgpu, spare);
  session_say(vgpu->wrapper, SAY_PAUSED, outcome, -1);
  if (outcome == PAUSED) {
    if (hear_verdict(vgpu)) {
      Channel *old = vgpu->channel;
      vgpu->channel = spare;
      spare = old;
      mirrors_finish_move(vgpu);
    }
    pthread_rwlock_unlock(&vgpu->gate);
  }
  pinned_thaw();
  if (spare) channel_close(spare);
}

void *moves_listen(void *argument) {
  Vgpu *vgpu = argument;
  for (Message order; session_hear(vgpu->wrapper, &order);) {
    if (order.saying == SAY_PAUSE) move(vgpu, &order);
    if (order.saying == SAY_GO_ON) sem_post(&vgpu->threshold_answered);
  }
  if (!vgpu->channel->caller.ring.header->closed)
    gpupool_complain("this process's `gpupool run` has ended, and GPU %d with it. Start the program again.",
                     vgpu->number);
  ring_close(&vgpu->channel->caller.ring);
  shutdown(vgpu->channel->caller.ring.lifeline, SHUT_RDWR);
  sem_post(&vgpu->threshold_answered);
  return NULL;
}
