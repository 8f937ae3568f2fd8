#include "gate.h"

#include <sys/param.h>
#include <time.h>

#include "ring.h"
#include "session.h"

#define EMPTYING_NS 1000000
#define RELAXED(flag, value) atomic_store_explicit(&(flag), value, memory_order_relaxed)

void gate_start(Gate *gate) {
  *gate = (Gate){.inside = PTHREAD_RWLOCK_INITIALIZER,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER};
}

static void wake_if_called(Gate *gate) {
  if (!gate->is_parked || !gate->knocks || gate->closed_at) return;
  gate->closed_at = monotonic_ns();
  session_say(gate->wrapper, SAY_WAKE, 0, -1);
}

static void knock(Gate *gate) {
  pthread_mutex_lock(&gate->lock);
  gate->knocks++;
  wake_if_called(gate);
  while (gate->is_closed) pthread_cond_wait(&gate->changed, &gate->lock);
  gate->knocks--;
  pthread_mutex_unlock(&gate->lock);
}

void gate_enter(Gate *gate) {
  while (gate->is_closed || pthread_rwlock_tryrdlock(&gate->inside)) knock(gate);
  RELAXED(gate->is_stirred, true);
  RELAXED(gate->is_at_synchronisation, false);
}

void gate_leave(Gate *gate) { pthread_rwlock_unlock(&gate->inside); }

static void close_locked(Gate *gate) {
  if (!gate->is_closed) gate->closed_at = monotonic_ns();
  gate->is_closed = true;
}

void gate_note_synchronisation(Gate *gate) {
  RELAXED(gate->is_at_synchronisation, true);
  if (!gate->wants_synchronisation) return;
  pthread_mutex_lock(&gate->lock);
  if (gate->wants_synchronisation) {
    gate->wants_synchronisation = false;
    close_locked(gate);
    pthread_cond_broadcast(&gate->changed);
    while (gate->is_closed && !gate->is_parked) pthread_cond_wait(&gate->changed, &gate->lock);
  }
  pthread_mutex_unlock(&gate->lock);
}

static struct timespec in(uint64_t nanoseconds) {
  uint64_t moment = monotonic_ns() + nanoseconds;
  return (struct timespec){moment / 1000000000, moment % 1000000000};
}

bool gate_close_at_synchronisation(Gate *gate, uint64_t patience_ns) {
  struct timespec deadline = in(patience_ns);
  pthread_mutex_lock(&gate->lock);
  gate->wants_synchronisation = true;
  while (!gate->is_closed && !pthread_cond_clockwait(&gate->changed, &gate->lock, CLOCK_MONOTONIC, &deadline))
    continue;
  gate->wants_synchronisation = false;
  pthread_mutex_unlock(&gate->lock);
  return gate->is_closed;
}

bool gate_was_stirred(Gate *gate) { return atomic_exchange(&gate->is_stirred, false); }

void gate_close(Gate *gate) {
  pthread_mutex_lock(&gate->lock);
  close_locked(gate);
  pthread_mutex_unlock(&gate->lock);
}

bool gate_empty(Gate *gate) {
  struct timespec deadline = in(EMPTYING_NS);
  return !pthread_rwlock_clockwrlock(&gate->inside, CLOCK_MONOTONIC, &deadline);
}

bool gate_has_knocks(Gate *gate) {
  pthread_mutex_lock(&gate->lock);
  bool has = gate->knocks;
  pthread_mutex_unlock(&gate->lock);
  return has;
}

uint32_t gate_held_for(Gate *gate) {
  pthread_mutex_lock(&gate->lock);
  uint64_t held = gate->closed_at ? (monotonic_ns() - gate->closed_at) / 1000 : 0;
  pthread_mutex_unlock(&gate->lock);
  return MIN(held, UINT32_MAX);
}

uint32_t gate_park(Gate *gate, int wrapper) {
  uint32_t held = gate_held_for(gate);
  pthread_mutex_lock(&gate->lock);
  gate->is_parked = true, gate->closed_at = 0, gate->wrapper = wrapper;
  wake_if_called(gate);
  pthread_cond_broadcast(&gate->changed);
  pthread_mutex_unlock(&gate->lock);
  return held;
}

uint32_t gate_open(Gate *gate, bool is_empty) {
  uint32_t held = gate_held_for(gate);
  if (is_empty) pthread_rwlock_unlock(&gate->inside);
  pthread_mutex_lock(&gate->lock);
  gate->is_closed = gate->is_parked = false;
  pthread_cond_broadcast(&gate->changed);
  pthread_mutex_unlock(&gate->lock);
  return held;
}
