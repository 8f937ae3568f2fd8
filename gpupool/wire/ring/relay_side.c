// The little of a relay that Python cannot do: ordered access to the ring's header, and a quick wait.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "delay.h"
#include "ring.h"

#define EXPORT __attribute__((visibility("default")))

// After this long without news from the ring, heartbeats are not worth a spin.
#define IDLE_AFTER_NS 200000000

enum { RECORDS_READY = 1, BULK_READY = 2, ROOM_FREED = 4, SOCKET_STIRRED = 8, RING_ENDED = 16 };

// The relay's last look at the ring. Each pair is the record pipe, then the bulk pipe.
typedef struct {
  uint64_t written[2];   // of the pipes that it sends
  uint64_t released[2];  // of those that it receives
  Ring ring;
  Pipe *outgoing[2], *incoming[2];
  bool was_used;  // the last wait had news from the ring
  uint64_t used_at;
} RelaySide;

// Many builds of Python, uv's and conda's among them, lack memfd_create. Returns minus errno on failure.
EXPORT int relay_shared_file(const char *name, size_t size) {
  int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (file < 0) return -errno;
  if (!ftruncate(file, size) && !fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
    return file;
  int error = errno;
  close(file);
  return -error;
}

EXPORT size_t relay_ring_size(void) { return ring_size(); }

EXPORT RelaySide *relay_open(int memory, int lifeline, bool beside_caller) {
  RelaySide *side = calloc(1, sizeof *side);
  if (!side || !ring_open(&side->ring, memory, lifeline)) {
    free(side);
    return NULL;
  }
  Pipe *pipes = side->ring.pipes;
  Pipe **from_caller = beside_caller ? side->outgoing : side->incoming;
  Pipe **to_caller = beside_caller ? side->incoming : side->outgoing;
  from_caller[0] = &pipes[PIPE_CALLS], from_caller[1] = &pipes[PIPE_UPLOADS];
  to_caller[0] = &pipes[PIPE_REPLIES], to_caller[1] = &pipes[PIPE_DOWNLOADS];
  return side;
}

EXPORT Pipe *relay_pipe(RelaySide *side, bool outgoing, bool bulk) {
  return (outgoing ? side->outgoing : side->incoming)[bulk];
}
EXPORT char *relay_pipe_data(Pipe *pipe) { return pipe->data; }
EXPORT uint64_t relay_pipe_size(Pipe *pipe) { return pipe->size; }
EXPORT uint64_t relay_pipe_stripe(Pipe *pipe) { return STRIPE_OF(pipe); }
EXPORT void relay_publish(Pipe *pipe, uint64_t position) { delayed_move(pipe->head, position); }
EXPORT void relay_release(Pipe *pipe, uint64_t position) { delayed_move(pipe->tail, position); }
EXPORT bool relay_delay(uint64_t nanoseconds) { return delay_set(nanoseconds); }
EXPORT void relay_close(RelaySide *side) { ring_close(&side->ring); }

EXPORT uint64_t relay_published(Pipe *pipe) { return pipe->head->position; }

// Zero is up. Fails while the ring is frozen.
EXPORT bool relay_set_link(RelaySide *side, uint64_t down_since) {
  uint64_t before = side->ring.header->link_down_since;
  return before != LINK_FROZEN &&
         atomic_compare_exchange_strong(&side->ring.header->link_down_since, &before, down_since);
}

EXPORT uint64_t relay_link_down_since(int memory) {
  uint64_t since;
  return pread(memory, &since, sizeof since, offsetof(RingHeader, link_down_since)) == sizeof since ? since
                                                                                                    : 0;
}

EXPORT void relay_time_link(RelaySide *side, uint64_t round_trip_ns, uint64_t more_bulk_ns) {
  side->ring.header->link.round_trip_ns = round_trip_ns;
  side->ring.header->link.bulk_ns += more_bulk_ns;
}

// In the order of Python's `Usage`.
EXPORT bool relay_read_usage(int memory, uint64_t usage[static 8]) {
  RingHeader *header = mmap(NULL, sizeof *header, PROT_READ, MAP_SHARED, memory, 0);
  if (header == MAP_FAILED) return false;
  Counts *counts = &header->counts;
  uint64_t waited = counts->waited, bytes = 0;
  bool is_waiting = waited & 1;
  for (int name = 0; name < PIPE_COUNT; name++) bytes += header->heads[name].position;
  uint64_t values[] = {
      counts->calls,
      counts->launches,
      counts->round_trips,
      bytes,
      (waited + (is_waiting ? 2 * monotonic_ns() : 0)) / 2,
      header->link.bulk_ns,
      header->link.round_trip_ns,
      counts->drained_after == counts->calls,
  };
  memcpy(usage, values, sizeof values);
  munmap(header, sizeof *header);
  return true;
}

static int look(RelaySide *side) {
  int news = side->ring.header->closed ? RING_ENDED : 0;
  for (int bulk = 0; bulk < 2; bulk++) {
    uint64_t written = side->outgoing[bulk]->head->position;
    uint64_t released = side->incoming[bulk]->tail->position;
    if (written != side->written[bulk]) news |= bulk ? BULK_READY : RECORDS_READY;
    if ((released ^ side->released[bulk]) >= STRIPE_OF(side->incoming[bulk])) news |= ROOM_FREED;
    side->written[bulk] = written;
    side->released[bulk] = released;
  }
  return news;
}

static int listen_for(RelaySide *side, int socket, int timeout_ms) {
  struct pollfd sources[] = {{socket, POLLIN, 0}, {side->ring.lifeline, POLLIN, 0}};
  if (poll(sources, 2, timeout_ms) <= 0) return 0;
  int news = sources[0].revents ? SOCKET_STIRRED : 0;
  if (!sources[1].revents) return news;
  // A lone byte is a wake-up. Anything longer is the neighbour's last word, and is left for Python.
  char packet[2];
  if (recv(side->ring.lifeline, packet, sizeof packet, MSG_PEEK | MSG_DONTWAIT) != 1)
    return news | RING_ENDED;
  recv(side->ring.lifeline, packet, 1, MSG_DONTWAIT);
  return news;
}

// Spins, then sleeps, until the ring or the socket has news, or the time is up.
EXPORT int relay_wait(RelaySide *side, int socket, int timeout_ms) {
  uint64_t now = monotonic_ns();
  if (side->was_used) side->used_at = now;
  uint64_t end = now - side->used_at < IDLE_AFTER_NS ? now + side->ring.spin_ns : now;
  int news;
  while (!(news = look(side) | listen_for(side, socket, 0)) && monotonic_ns() < end) sched_yield();
  if (!news) {
    side->ring.header->relay_asleep = true;
    if (!(news = look(side))) news = listen_for(side, socket, timeout_ms);
    side->ring.header->relay_asleep = false;
  }
  // A second look takes in what followed at once, such as the wait after a launch.
  news |= look(side);
  side->was_used = news & ~SOCKET_STIRRED;
  return news;
}
