#include "ring.h"

#include <emmintrin.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define HEADER_SIZE 4096
#define COPY_PIECE (512 << 10)
#define STREAMED_COPY (256 << 10)
#define CACHE_LINE 64
#define PREFETCH_DISTANCE 8192
#define LIFELINE_CHECK_NS 100000000

_Static_assert(sizeof(RingHeader) <= HEADER_SIZE, "the header outgrew its page");

static const uint64_t pipe_sizes[PIPE_COUNT] = {
    [PIPE_CALLS] = 2 << 20,
    [PIPE_REPLIES] = 1 << 20,
    [PIPE_UPLOADS] = 32 << 20,
    [PIPE_DOWNLOADS] = 32 << 20,
};

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

uint64_t monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

// Waking a thread costs several launches, but on few cores a spinner holds up the one it waits for.
static uint64_t worthwhile_spin_ns(void) {
  cpu_set_t cores;
  bool few = sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < 8;
  return few ? SHORT_SPIN_NS : LONG_SPIN_NS;
}

size_t ring_size(void) {
  size_t size = HEADER_SIZE;
  for (int name = 0; name < PIPE_COUNT; name++) size += pipe_sizes[name];
  return size;
}

bool ring_open(Ring *ring, int memory, int lifeline) {
  struct stat file;
  char *at = MAP_FAILED;
  if (fstat(memory, &file) == 0 && (size_t)file.st_size == ring_size())
    at = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  close(memory);
  if (at == MAP_FAILED) {
    close(lifeline);
    return false;
  }
  madvise(at, ring_size(), MADV_DONTFORK);
  RingHeader *header = (RingHeader *)at;
  *ring = (Ring){.header = header, .lifeline = lifeline, .spin_ns = worthwhile_spin_ns()};
  at += HEADER_SIZE;
  for (int name = 0; name < PIPE_COUNT; at += pipe_sizes[name++])
    ring->pipes[name] = (Pipe){ring, &header->heads[name], &header->tails[name], at, pipe_sizes[name], 0};
  return true;
}

static void wake_relay(Ring *ring) {
  if (ring->header->relay_asleep && atomic_exchange(&ring->header->relay_asleep, 0))
    send(ring->lifeline, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void ring_close(Ring *ring) {
  ring->header->closed = true;
  for (int name = 0; name < PIPE_COUNT; name++) {
    cursor_ring(ring->pipes[name].head);
    cursor_ring(ring->pipes[name].tail);
  }
  wake_relay(ring);
}

void ring_unmap(Ring *ring) {
  munmap(ring->header, ring_size());
  close(ring->lifeline);
}

void cursor_ring(Cursor *cursor) {
  cursor->bell++;
  syscall(SYS_futex, &cursor->bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void cursor_sleep(Cursor *cursor, uint32_t bell, long timeout_ns) {
  struct timespec timeout = {.tv_nsec = timeout_ns};
  syscall(SYS_futex, &cursor->bell, FUTEX_WAIT, bell, timeout_ns ? &timeout : NULL, NULL, 0);
}

// Sequential consistency, here and in cursor_await, is what keeps a wake-up from being lost.
void cursor_move(Cursor *cursor, uint64_t position) {
  cursor->position = position;
  if (cursor->sleepers) cursor_ring(cursor);
}

static bool cursor_await(Ring *ring, Cursor *cursor, uint64_t position) {
  if (cursor->position >= position) return true;
  for (uint64_t end = monotonic_ns() + ring->spin_ns; monotonic_ns() < end;)
    for (int turn = 0; turn < 16; turn++) {
      if (cursor->position >= position) return true;
      __builtin_ia32_pause();
    }
  cursor->sleepers++;
  for (;;) {
    uint32_t bell = cursor->bell;
    if (cursor->position >= position || ring->header->closed) break;
    cursor_sleep(cursor, bell, LIFELINE_CHECK_NS);
    struct pollfd lifeline = {.fd = ring->lifeline};
    if (cursor->bell == bell && poll(&lifeline, 1, 0) > 0) ring_close(ring);
  }
  cursor->sleepers--;
  return cursor->position >= position;
}

// The other side can write anything to the header, so a span's size never depends on it.
static Span span_ahead(const Pipe *pipe, size_t wanted) {
  uint64_t offset = pipe->position & (pipe->size - 1);
  return (Span){pipe->data + offset, smaller(smaller(wanted, pipe->size / 2), pipe->size - offset)};
}

Span pipe_room(Pipe *pipe, size_t wanted) {
  Span span = span_ahead(pipe, wanted);
  uint64_t end = pipe->position + span.size;
  if (end > pipe->tail->position + pipe->size) {
    pipe_publish_stripes(pipe);
    if (!cursor_await(pipe->ring, pipe->tail, end - pipe->size)) span.size = 0;
  }
  return span;
}

Span pipe_data(Pipe *pipe, size_t wanted) {
  Span span = span_ahead(pipe, wanted);
  if (!cursor_await(pipe->ring, pipe->head, pipe->position + span.size)) span.size = 0;
  return span;
}

void pipe_publish(Pipe *pipe) {
  cursor_move(pipe->head, pipe->position);
  wake_relay(pipe->ring);
}

void pipe_publish_stripes(Pipe *pipe) {
  uint64_t whole = pipe->position & ~(STRIPE_OF(pipe) - 1);
  if (whole <= pipe->head->position) return;
  cursor_move(pipe->head, whole);
  wake_relay(pipe->ring);
}

void pipe_release(Pipe *pipe, uint64_t position) {
  bool crossed_stripe = (pipe->tail->position ^ position) >= STRIPE_OF(pipe);
  cursor_move(pipe->tail, position);
  if (crossed_stripe) wake_relay(pipe->ring);
}

bool pipe_await_release(Pipe *pipe, uint64_t position) {
  return cursor_await(pipe->ring, pipe->tail, position);
}

static size_t piece_of(const Pipe *pipe, size_t size) {
  return smaller(size, smaller(COPY_PIECE, pipe->size / 4));
}

// memcpy fetches each line before it overwrites it. That is wasted on bulk data, which this core is done
// with.
static void copy_bytes(char *to, const char *from, size_t size) {
  if (size >= STREAMED_COPY) {
    size_t ragged = -(uintptr_t)to % CACHE_LINE;
    memcpy(to, from, ragged);
    for (to += ragged, from += ragged, size -= ragged; size >= CACHE_LINE; size -= CACHE_LINE) {
      __builtin_prefetch(from + PREFETCH_DISTANCE, 0, 2);
      for (int part = 0; part < CACHE_LINE; part += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + part), _mm_loadu_si128((const __m128i *)(from + part)));
      to += CACHE_LINE, from += CACHE_LINE;
    }
    _mm_sfence();
  }
  memcpy(to, from, size);
}

bool pipe_write(Pipe *pipe, const void *from, size_t size) {
  while (size) {
    Span room = pipe_room(pipe, piece_of(pipe, size));
    if (!room.size) return false;
    copy_bytes(room.at, from, room.size);
    from = (const char *)from + room.size;
    pipe->position += room.size;
    if ((size -= room.size)) pipe_publish_stripes(pipe);
  }
  return true;
}

bool pipe_read(Pipe *pipe, void *to, size_t size) {
  while (size) {
    Span data = pipe_data(pipe, piece_of(pipe, size));
    if (!data.size) return false;
    if (to) {
      copy_bytes(to, data.at, data.size);
      to = (char *)to + data.size;
    }
    pipe->position += data.size;
    if ((size -= data.size)) pipe_release(pipe, pipe->position);
  }
  return true;
}
