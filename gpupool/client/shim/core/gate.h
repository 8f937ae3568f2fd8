// What a vGPU's calls pass through, and a move closes.
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  pthread_rwlock_t inside;
  atomic_bool is_closed, is_stirred, is_at_synchronisation, wants_synchronisation;
  pthread_mutex_t lock;  // guards the rest
  pthread_cond_t changed;
  bool is_parked;
  unsigned knocks;     // calls that wait at it
  uint64_t closed_at;  // while parked: when the first of those came, or zero
  int wrapper;         // which that one wakes
} Gate;

void gate_start(Gate *gate);
void gate_enter(Gate *gate);
void gate_leave(Gate *gate);
// After a wait for the GPU, outside the gate. A move that has been waiting for one closes the gate here.
void gate_note_synchronisation(Gate *gate);

// The rest is for the one thread that moves the vGPU.

// Closes it at the program's next synchronisation, and says whether that came in time.
bool gate_close_at_synchronisation(Gate *gate, uint64_t patience_ns);
// Whether a call has come since this was last asked.
bool gate_was_stirred(Gate *gate);
void gate_close(Gate *gate);
// Once it is closed: waits a little for the calls that are inside to end, and says whether they have.
bool gate_empty(Gate *gate);
bool gate_has_knocks(Gate *gate);
// These return how long it has held the program, in microseconds.
uint32_t gate_held_for(Gate *gate);
uint32_t gate_park(Gate *gate, int wrapper);
uint32_t gate_open(Gate *gate, bool is_empty);
