#include "streams.h"

#include <stdatomic.h>
#include <stdlib.h>

struct CUstream_st {
  _Atomic Ticket last;
  unsigned flags;
  int priority;
  CUgraph capture;
  bool capture_is_ruined;
};

struct CUevent_st {
  _Atomic Ticket recorded;  // 0 if it never was
  _Atomic uint64_t time;
  unsigned flags;
};

// It waits for the work of every blocking stream too.
static struct CUstream_st default_stream;

// The handles 1 and 2 stand for the legacy and the per-thread default stream.
static bool is_default(CUstream stream) { return (uintptr_t)stream <= 2; }

static CUstream resolved(CUstream stream) { return is_default(stream) ? &default_stream : stream; }

CUresult stream_ready(CUstream stream) { return is_default(stream) ? context_ready() : context_health(); }

static void raise_to(_Atomic Ticket *latest, Ticket ticket) {
  Ticket seen = *latest;
  while (seen < ticket && !atomic_compare_exchange_weak(latest, &seen, ticket)) continue;
}

static void depend_on(CUstream stream, Ticket ticket) {
  raise_to(&resolved(stream)->last, ticket);
  if (!(resolved(stream)->flags & CU_STREAM_NON_BLOCKING)) raise_to(&default_stream.last, ticket);
}

CUgraph stream_capture(CUstream stream) { return resolved(stream)->capture; }

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  (void)mode;
  REQUIRE(!is_default(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
  stream->capture_is_ruined = false;
  return cuGraphCreate(&stream->capture, 0);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  REQUIRE(*graph = stream_capture(stream), CUDA_ERROR_ILLEGAL_STATE);
  stream->capture = NULL;
  if (!stream->capture_is_ruined) return CUDA_SUCCESS;
  cuGraphDestroy(*graph);
  return *graph = NULL, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

Ticket stream_submit(CUstream stream, Job *job, void *argument) {
  if (stream_capture(stream)) stream->capture_is_ruined = true;
  Ticket ticket = queue_submit(job, argument);
  depend_on(stream, ticket);
  return ticket;
}

static CUresult await(Ticket ticket) {
  queue_wait(ticket);
  return context_health();
}

static CUresult query(Ticket ticket) {
  return queue_reached(ticket) ? context_health() : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority) {
  TRY(context_ready());
  REQUIRE_VALID(stream && flags <= CU_STREAM_NON_BLOCKING);
  REQUIRE(*stream = calloc(1, sizeof **stream), CUDA_ERROR_OUT_OF_MEMORY);
  (*stream)->flags = flags;
  (*stream)->priority = priority > 0 ? 0 : priority < HIGHEST_PRIORITY ? HIGHEST_PRIORITY : priority;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  TRY(context_health());
  REQUIRE(!is_default(stream), CUDA_ERROR_INVALID_HANDLE);
  free(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  TRY(stream_ready(stream));
  return await(resolved(stream)->last);
}

CUresult cuStreamQuery(CUstream stream) {
  TRY(stream_ready(stream));
  return query(resolved(stream)->last);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags) {
  TRY(stream_ready(stream));
  REQUIRE(event, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE_VALID(flags == 0);
  depend_on(stream, event->recorded);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream stream, unsigned int *flags) {
  TRY(stream_ready(stream));
  REQUIRE_VALID(flags);
  *flags = resolved(stream)->flags;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority) {
  TRY(stream_ready(stream));
  REQUIRE_VALID(priority);
  *priority = resolved(stream)->priority;
  return CUDA_SUCCESS;
}

static CUresult event_ready(CUevent event) {
  TRY(context_health());
  return event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
  TRY(context_ready());
  REQUIRE_VALID(event && flags < 2 * CU_EVENT_INTERPROCESS);
  REQUIRE_VALID(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
  REQUIRE(*event = calloc(1, sizeof **event), CUDA_ERROR_OUT_OF_MEMORY);
  (*event)->flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
  TRY(event_ready(event));
  if (queue_reached(event->recorded))
    free(event);
  else
    queue_submit(free, event);
  return CUDA_SUCCESS;
}

static void stamp(void *event) { ((CUevent)event)->time = nanoseconds(); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  TRY(stream_ready(stream));
  TRY(event_ready(event));
  raise_to(&event->recorded, stream_submit(stream, stamp, event));
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  TRY(event_ready(event));
  return query(event->recorded);
}

CUresult cuEventSynchronize(CUevent event) {
  TRY(event_ready(event));
  return await(event->recorded);
}

static CUresult event_has_time(CUevent event) {
  TRY(event_ready(event));
  bool timed = event->recorded && !(event->flags & CU_EVENT_DISABLE_TIMING);
  return timed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
  TRY(event_has_time(start));
  TRY(event_has_time(end));
  REQUIRE_VALID(milliseconds);
  TRY(query(start->recorded));
  TRY(query(end->recorded));
  *milliseconds = (int64_t)(end->time - start->time) / 1e6;
  return CUDA_SUCCESS;
}
