#include "delay.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#define ROOM 65536

static struct {
  Cursor *cursor;
  uint64_t position, due;
} moves[ROOM];
static _Atomic uint64_t added, made, delay_ns;

// Sleeping is too coarse, except for naps while there is nothing to do, which end before anything falls due.
static void *make_moves(void *unused) {
  for (;; made++) {
    while (made == added) usleep(delay_ns ? delay_ns / 4000 : 1000);
    while (monotonic_ns() < moves[made % ROOM].due) sched_yield();
    cursor_move(moves[made % ROOM].cursor, moves[made % ROOM].position);
  }
  return unused;
}

bool delay_set(uint64_t nanoseconds) {
  static bool is_started;
  if (nanoseconds && !is_started && pthread_create(&(pthread_t){0}, NULL, make_moves, NULL)) return false;
  is_started |= nanoseconds != 0;
  delay_ns = nanoseconds;
  return true;
}

void delayed_move(Cursor *cursor, uint64_t position) {
  if (!delay_ns && made == added) return cursor_move(cursor, position);
  while (added - made == ROOM) sched_yield();
  moves[added % ROOM] = (__typeof__(*moves)){cursor, position, monotonic_ns() + delay_ns};
  added++;
}
