#include "finish.h"

#include <stdlib.h>

#include "core/session.h"

struct Finish {
  CUevent event;
  CUstream stream;  // null for the legacy one
  _Atomic unsigned users;
};

static CUstream handle_of_stream(Stream stream) { return stream.id ? handle_of(stream.id) : NULL; }

// False if its context has ended, and all work with that.
static bool find_event(const Finish *finish, Context **context, ObjectId *event) {
  *context = NULL;
  return finish && !handle_find(finish->event, KIND_EVENT, context, event);
}

CUresult finish_await(const Finish *finish, Stream stream) {
  Context *context;
  ObjectId event;
  if (!find_event(finish, &context, &event)) return CUDA_SUCCESS;
  if (context == stream.context && finish->stream == handle_of_stream(stream)) return CUDA_SUCCESS;
  EventWork wait = wait_describe(event, 0);
  return work_enqueue(stream, &wait.work);
}

static CUresult create_event(Context *context, CUevent *event) {
  TRY(cuCtxPushCurrent_v2(context->handle));
  CUresult result = cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
  cuCtxPopCurrent_v2(NULL);
  return result;
}

static CUresult renew(Finish **finish, Context *context) {
  Finish *fresh = calloc(1, sizeof *fresh);
  CUresult result = fresh ? create_event(context, &fresh->event) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    free(fresh);
    return result;
  }
  fresh->users = 1;
  finish_release(*finish);
  *finish = fresh;
  return CUDA_SUCCESS;
}

CUresult finish_mark(Finish **finish, Stream stream) {
  Context *context;
  ObjectId event;
  while (!find_event(*finish, &context, &event) || context != stream.context)
    TRY(renew(finish, stream.context));
  (*finish)->stream = handle_of_stream(stream);
  EventWork record = record_describe(event, 0);
  return work_enqueue(stream, &record.work);
}

void finish_release(Finish *finish) {
  if (!finish || --finish->users) return;
  cuEventDestroy_v2(finish->event);
  free(finish);
}

typedef struct {
  Finish *finish;
  References *references;
} Burial;

static void bury(Burial burial) {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;  // so that the wait ruins no capture
  cuThreadExchangeStreamCaptureMode(&mode);
  cuEventSynchronize(burial.finish->event);
  cuThreadExchangeStreamCaptureMode(&mode);
  references_drop(burial.references);
  finish_release(burial.finish);
}

static void *bury_in_thread(void *burial) {
  bury(*(Burial *)burial);
  free(burial);
  return NULL;
}

void finish_then_drop(Finish *finish, References *references) {
  if (!finish || !references) return references_drop(references);
  finish->users++;
  pthread_t thread;
  Burial *burial = malloc(sizeof *burial);
  if (burial) *burial = (Burial){finish, references};
  if (burial && start_thread(&thread, bury_in_thread, burial)) {
    pthread_detach(thread);
  } else {
    free(burial);
    bury((Burial){finish, references});
  }
}
