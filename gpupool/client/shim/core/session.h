// This process's part in the session, and its connections to the wrapper, `gpupool run`.
#pragma once
#include <pthread.h>

#include "packets.h"
#include "records.h"

typedef struct {
  int vgpu_count;
  uint64_t switch_threshold;  // zero is never
  uint64_t batch_size;        // zero is no limit
  bool launches_block;
} Session;

extern Session session;

// gpupool/client/attachment.py has the other half of these.
typedef enum {
  SAY_ATTACH = 1,  // value: the vGPU; with the arena
  SAY_CHANNEL,     // with ring, lifeline and launch counts; with none if there is no executor to be had
  SAY_THRESHOLD,
  SAY_GO_ON,
  SAY_PAUSE,
  SAY_ANSWER,  // to a step of a move, with its outcome; to a commit, with the pause in microseconds
  SAY_COMMIT,
  SAY_ABORT,
  SAY_IMAGE,          // with a file: a step in rewriting an image, on a connection of its own
  SAY_EARLIER_UUIDS,  // on one of its own too; the answer lists the GPUs that vGPUs have left
  SAY_VERSION,        // and so is this, with a library's file; the answer's value is its version
  SAY_PREPARE,        // value: how many ms a list of unused blocks may take; with the next ring and lifeline
  SAY_HOLDING,        // value: for how many microseconds already
  SAY_WAKE,           // a call waits for the parked vGPU
  SAY_LOST,           // and the user has been told
  SAY_CHECK_IDLE,     // said back once the ring's counts have the answer
} Saying;

typedef struct {
  Saying saying;
  uint32_t value;
  int descriptor_count, descriptors[MAX_DESCRIPTORS];
} Message;

CUresult session_start(void);
// Whether cuInit has succeeded, in this very process.
CUresult session_check(void);
int session_connect(void);
bool session_say(int wrapper, Saying saying, uint32_t value, int descriptor);
bool session_hear(int wrapper, Message *message);
// Starts a thread that takes none of the program's signals, but for its own faults.
bool start_thread(pthread_t *thread, void *(*work)(void *), void *argument);
