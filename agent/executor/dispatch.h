// Takes records from a ring, in order, and runs them.
//
// One thread at a time has the seat, and dispatches. Before a call that waits for the GPU it leaves the
// seat, and another takes it only if a record comes meanwhile. So a lone waiter pays for no hand-over.
#pragma once
#include <pthread.h>

#include "records.h"
#include "ring.h"

typedef struct Request Request;

typedef struct {
  Ring ring;
  bool has_deputies;  // whether threads stand by for the seat
  atomic_bool vacant;
  _Atomic int standing_by, unanswered;
  pthread_mutex_t replying;
  // Where the seated thread stands, for when the program falls silent.
  Request *reader;
  uint64_t record_start, upload_end;
  Span early;  // bytes that an earlier executor had read, which come before the pipe's
} Connection;

// One thread's call. The record is a private copy, so the caller cannot change it once it is checked.
struct Request {
  Connection *connection;
  bool seated;
  Record *record;
  size_t record_capacity, taken;
  char *results;
  size_t results_capacity, results_size;
};

typedef struct {
  const char *name;
  CUresult (*run)(Request *request);
} Handler;

extern const Handler handlers[];
extern Connection program;
extern __thread Request *this_request;
// Held by a running call, except while it waits for the GPU or for its bytes, and by a move that reads the
// journal.
extern pthread_mutex_t state_lock;

// Serves the program's ring from now on, unless it must first be told where that stands.
void dispatch_start(void);
void dispatch_serve_program(void);
// Serves a ring on this thread alone, until it closes.
void dispatch_all(Connection *connection);
// The error that every call gets from now on, if there is one.
CUresult dispatch_failure(void);
// Makes this that error, unless there is one, and tells the program which queued call it came of.
CUresult dispatch_fail(CUresult result, const char *call, const char *how);
void dispatch_note(Connection *connection, int descriptor, const char *text);

// For the generated handlers. A record that does not fit its call ends the executor.
void request_take(Request *request, void *arguments, size_t size);
const void *request_bytes(Request *request, size_t size);
const char *request_text(Request *request);
void *request_results(Request *request, size_t size, size_t bytes_out, size_t most);
void seat_vacate(Request *request);
void seat_reclaim(Request *request);
