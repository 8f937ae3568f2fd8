#include "conversation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "departure.h"
#include "downloads.h"
#include "driver.h"
#include "jit.h"
#include "mirrors/mirrors.h"
#include "output.h"
#include "process.h"

#define NAP_US 1000
#define SETTLE_NS 30000000000
#define BYTES_IN_A_RECORD (1 << 20)

// By the pipe: the start of a call, or what the program may not have heard.
static struct {
  char *at;
  size_t size;
} held[PIPE_COUNT];
static RingPositions positions;
static uint64_t down_since;
static bool is_due;  // a parked one has arrived
static atomic_bool is_spilling, has_yielded;
static uint64_t yielded_offset;
static pthread_t spiller;

static Pipe *pipe_named(PipeName name) { return &program.ring.pipes[name]; }

static void hold(PipeName name, const void *bytes, size_t size) {
  if (!size) return;
  if (!(held[name].at = realloc(held[name].at, held[name].size + size)))
    fatal("its executor ran out of host memory");
  memcpy(held[name].at + held[name].size, bytes, size);
  held[name].size += size;
}

// Reads as the program would have, so that no writer stays blocked half-way.
static void spill(PipeName name) {
  Pipe *pipe = pipe_named(name);
  for (uint64_t tail; (tail = pipe->tail->position) < pipe->head->position;) {
    uint64_t offset = tail % pipe->size, size = MIN(pipe->head->position - tail, pipe->size - offset);
    hold(name, pipe->data + offset, size);
    cursor_move(pipe->tail, tail + size);
  }
}

static void *keep_spilling(void *unused) {
  for (; is_spilling; usleep(NAP_US)) {
    spill(PIPE_REPLIES);
    spill(PIPE_DOWNLOADS);
  }
  return unused;
}

static void lock_writers(void) {
  downloads_lock_pipe();
  pthread_mutex_lock(&program.replying);
}

static void unlock_writers(void) {
  pthread_mutex_unlock(&program.replying);
  downloads_unlock_pipe();
}

// With the writers locked.
static void spill_all(void) {
  for (PipeName name = PIPE_REPLIES; name < PIPE_COUNT; name += PIPE_DOWNLOADS - PIPE_REPLIES) {
    pipe_publish(pipe_named(name));
    while (pipe_named(name)->tail->position < pipe_named(name)->position) usleep(NAP_US);
  }
}

bool conversation_is_frozen(void) { return program.ring.header->link_down_since == LINK_FROZEN; }

bool conversation_freeze(uint64_t silence_ms) {
  uint64_t since = program.ring.header->link_down_since;
  if (!since || since == LINK_FROZEN || (monotonic_ns() - since) / 1000000 < silence_ms ||
      !atomic_compare_exchange_strong(&program.ring.header->link_down_since, &since, LINK_FROZEN))
    return false;
  down_since = since;
  for (PipeName name = 0; name < PIPE_COUNT; name++) positions.of[name] = pipe_named(name)->tail->position;
  is_spilling = true;
  if (pthread_create(&spiller, NULL, keep_spilling, NULL)) fatal("its executor could not start a thread");
  return true;
}

void conversation_yield(uint64_t offset) {
  yielded_offset = offset;
  has_yielded = true;
  pthread_mutex_unlock(&state_lock);
  while (conversation_is_frozen()) usleep(NAP_US);
  has_yielded = false;
  pthread_mutex_lock(&state_lock);
}

static bool is_starved(PipeName name) { return pipe_named(name)->head->sleepers; }

static bool is_at_rest(void) {
  bool waits = has_yielded || is_starved(PIPE_CALLS) || is_starved(PIPE_UPLOADS);
  return waits && program.unanswered == has_yielded && !downloads_are_pending();
}

CUresult conversation_settle(void) {
  for (uint64_t deadline = monotonic_ns() + SETTLE_NS; !is_at_rest(); usleep(NAP_US)) {
    TRY(dispatch_failure());
    if (monotonic_ns() > deadline) return refuse("its GPU work did not finish within 30 s");
  }
  positions.of[PIPE_CALLS] = pipe_named(PIPE_CALLS)->position;
  positions.of[PIPE_UPLOADS] = pipe_named(PIPE_UPLOADS)->position;
  TRY(driver.cuCtxSynchronize());
  // First, since there may be textures over them.
  pthread_mutex_lock(&state_lock);
  CUresult result = mirrors_send(departure.destination);
  pthread_mutex_unlock(&state_lock);
  return result;
}

static CUresult send_bytes(PipeName name, const char *bytes, size_t size) {
  for (size_t done = 0; done < size; done += BYTES_IN_A_RECORD)
    TRY(send_gpHoldBytes(departure.destination, name, bytes + done, MIN(size - done, BYTES_IN_A_RECORD)));
  return CUDA_SUCCESS;
}

// What is left of the call that the dispatcher is stuck in, as the start of the next one that it reads.
static CUresult send_unfinished_call(void) {
  const Record *record = program.reader->record;
  struct {
    Record head;
    union {
      Arguments_gpUpload upload;
      Arguments_gpDownload download;
    };
  } rest = {.head = *record};
  if (!has_yielded && !is_starved(PIPE_UPLOADS))
    return send_bytes(PIPE_CALLS, (const char *)record, positions.of[PIPE_CALLS] - program.record_start);
  rest.head.size = has_yielded ? sizeof rest.download : sizeof rest.upload;
  memcpy(&rest.upload, record + 1, rest.head.size);
  if (has_yielded) {
    rest.download.offset = yielded_offset;
  } else {
    uint64_t due = program.upload_end - positions.of[PIPE_UPLOADS];
    rest.upload.to += rest.upload.size - due;
    rest.upload.size = due;
  }
  return send_bytes(PIPE_CALLS, (const char *)&rest, sizeof rest.head + rest.head.size);
}

static CUresult send_all(void) {
  if (!is_at_rest() || positions.of[PIPE_CALLS] != pipe_named(PIPE_CALLS)->position ||
      positions.of[PIPE_UPLOADS] != pipe_named(PIPE_UPLOADS)->position)
    return refuse("it was still at work");
  TRY(outcome_send(departure.destination));
  TRY(send_unfinished_call());
  TRY(send_bytes(PIPE_REPLIES, held[PIPE_REPLIES].at, held[PIPE_REPLIES].size));
  TRY(send_bytes(PIPE_DOWNLOADS, held[PIPE_DOWNLOADS].at, held[PIPE_DOWNLOADS].size));
  return send_gpResumeConversation(departure.destination, positions);
}

CUresult conversation_send(void) {
  pthread_mutex_lock(&state_lock);
  lock_writers();
  output_deliver(pipe_named(PIPE_REPLIES));
  spill_all();
  CUresult result = send_all();
  unlock_writers();
  pthread_mutex_unlock(&state_lock);
  return result;
}

static void wind_to_position(PipeName name) {
  Pipe *pipe = pipe_named(name);
  pipe->position = pipe->head->position = pipe->tail->position = positions.of[name];
}

// With the writers locked. Another freeze may begin as soon as `open_up` has been called.
static void say_again(void (*open_up)(void)) {
  PipeName names[] = {PIPE_DOWNLOADS, PIPE_REPLIES};  // a reply waits for the downloads before it
  __typeof__(*held) unheard[2];
  for (int i = 0; i < 2; i++) {
    wind_to_position(names[i]);
    unheard[i] = held[names[i]];
    held[names[i]].at = NULL, held[names[i]].size = 0;
  }
  open_up();
  for (int i = 0; i < 2; i++) {
    pipe_write(pipe_named(names[i]), unheard[i].at, unheard[i].size);
    pipe_publish(pipe_named(names[i]));
    free(unheard[i].at);
  }
  unlock_writers();
}

static void unfreeze(void) { program.ring.header->link_down_since = down_since; }

void conversation_thaw(void) {
  lock_writers();
  spill_all();
  is_spilling = false;
  pthread_join(spiller, NULL);
  say_again(unfreeze);
}

CUresult serve_gpHoldBytes(unsigned pipe, const void *bytes, size_t size) {
  if (pipe >= PIPE_COUNT || !options.resumes) return CUDA_ERROR_INVALID_VALUE;
  hold(pipe, bytes, size);
  return CUDA_SUCCESS;
}

static void serve(void) {
  wind_to_position(PIPE_CALLS);
  wind_to_position(PIPE_UPLOADS);
  program.early = (Span){held[PIPE_CALLS].at, held[PIPE_CALLS].size};
  dispatch_serve_program();
  options.resumes = false;
}

static void resume(void *unused) {
  (void)unused;
  lock_writers();
  say_again(serve);
}

CUresult serve_gpResumeConversation(RingPositions where) {
  if (!options.resumes) return CUDA_ERROR_INVALID_VALUE;
  positions = where;
  is_due = true;
  return CUDA_SUCCESS;
}

// The program's relay is sent here once this has returned, and must find the ring wound on by then.
CUresult conversation_take_up(void) {
  if (!is_due) return CUDA_SUCCESS;
  is_due = false;
  if (!start_thread(resume, NULL)) return CUDA_ERROR_OPERATING_SYSTEM;
  while (options.resumes) usleep(NAP_US);
  return CUDA_SUCCESS;
}
