#include "calls.h"

#include <stdio.h>
#include <stdlib.h>

#include "digests.h"
#include "dispatch.h"
#include "driver.h"
#include "libraries.h"
#include "objects.h"
#include "process.h"
#include "rehearsals.h"

// The calling convention passes whole numbers and pointers in one sequence, and floating-point numbers in
// another. A function ignores what is past its own, so one type does for all of them.
#define EIGHT(X, n) X(n), X(n + 1), X(n + 2), X(n + 3), X(n + 4), X(n + 5), X(n + 6), X(n + 7)
#define ALL(WHOLE, REAL) \
  EIGHT(WHOLE, 0), EIGHT(WHOLE, 8), EIGHT(WHOLE, 16), EIGHT(WHOLE, 24), EIGHT(WHOLE, 32), EIGHT(REAL, 0)
#define WHOLE_TYPE(n) uint64_t
#define REAL_TYPE(n) double
#define WHOLE_VALUE(n) frame->wholes[n]
#define REAL_VALUE(n) frame->reals[n]
typedef uint64_t Function(ALL(WHOLE_TYPE, REAL_TYPE));

typedef struct {
  const Replay *replay;
  MathsCall *call;  // a copy, for the library to write to
  uint64_t wholes[MAX_WHOLE_ARGUMENTS];
  double reals[MAX_REAL_ARGUMENTS];
  int whole_count, real_count;
  CUstream stream;
  MathsObject *target;
  void *created, *scratch;
  Digest objects_given;
} Frame;

const MathsCall *call_checked(const void *record, size_t size) {
  const MathsCall *call = record;
  size_t needed = sizeof *call, reals = 0;
  bool fits =
      size >= needed && size <= MAX_MATHS_BYTES && size >= (needed += call->count * sizeof(MathsArgument));
  for (int i = 0; fits && i < call->count; i++) {
    needed += maths_padded(call->arguments[i].size);
    reals += call->arguments[i].role == ROLE_REAL;
    fits = call->arguments[i].role <= ROLE_LENT;
  }
  if (!fits || needed != size || reals > MAX_REAL_ARGUMENTS || call->count - reals > MAX_WHOLE_ARGUMENTS ||
      call->library >= LIBRARY_COUNT || call->function >= FUNCTION_COUNT ||
      call->replayed_as >= FUNCTION_COUNT)
    fatal("its executor got a bad record: a library call does not hold together");
  return call;
}

CUresult replay_stream(CUstream *spare) {
  static CUstream stream;
  if (!stream) TRY(driver.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
  *spare = stream;
  return CUDA_SUCCESS;
}

static CUresult find_stream(const Frame *frame, uint64_t id, CUstream *stream) {
  CUresult result = id < MAX_OBJECTS ? journal_find_stream(id, stream) : CUDA_ERROR_INVALID_HANDLE;
  if (frame->replay && (result || frame->replay->only_spare_stream))
    return *stream = frame->replay->spare_stream, CUDA_SUCCESS;
  return result;
}

static char *slots_of(MathsObject *object) {
  return object->lent = object->lent ?: allocate(MAX_LENT * LENT_SIZE);
}

static CUresult unpack_object(Frame *frame, const MathsArgument *argument, const char *lent, uint64_t *word) {
  if (!*word) return CUDA_SUCCESS;
  MathsObject *object = object_find(*word);
  if (!object) return CUDA_ERROR_INVALID_HANDLE;
  if (argument->effect) frame->target = object;
  if (argument->role == ROLE_OBJECT && argument->size) {
    if (argument->size > MAX_LENT * LENT_SIZE) return CUDA_ERROR_INVALID_VALUE;
    memcpy(slots_of(object), lent, argument->size);
  }
  *word = (uint64_t)object->real;
  return CUDA_SUCCESS;
}

static CUresult unpack(Frame *frame, const MathsArgument *argument, char *bytes) {
  if (argument->role == ROLE_REAL)
    return memcpy(&frame->reals[frame->real_count++], &argument->value, sizeof(double)), CUDA_SUCCESS;
  uint64_t *word = &frame->wholes[frame->whole_count++], *words = (uint64_t *)bytes;
  uint64_t *end = words + argument->size / sizeof *words;
  *word = argument->role >= ROLE_IN && argument->value ? (uint64_t)bytes : argument->value;
  switch (argument->role) {
    case ROLE_DEVICE:
      if (frame->replay && frame->replay->scratch) *word = frame->replay->scratch;
      return CUDA_SUCCESS;
    case ROLE_STREAM:
      return find_stream(frame, argument->value, (CUstream *)word);
    case ROLE_OBJECT:
      return unpack_object(frame, argument, bytes, word);
    case ROLE_OBJECTS:
      for (; words < end; words++) TRY(unpack_object(frame, argument, NULL, words));
      digest_add_bytes(&frame->objects_given, bytes, argument->size);
      return CUDA_SUCCESS;
    case ROLE_NEW_OBJECT:
      if (*word) *word = (uint64_t)&frame->created;
      return CUDA_SUCCESS;
    case ROLE_SCRATCH:
      if (!*word) return CUDA_SUCCESS;
      if (frame->scratch || !(frame->scratch = malloc(*word))) return CUDA_ERROR_OUT_OF_MEMORY;
      *word = (uint64_t)frame->scratch;
      return CUDA_SUCCESS;
    case ROLE_LENT:
      for (; frame->target && words < end; words++)
        if (*words - LENT_TAG < MAX_LENT)
          *words = (uint64_t)slots_of(frame->target) + (*words - LENT_TAG) * LENT_SIZE;
      return CUDA_SUCCESS;
    default:
      return CUDA_SUCCESS;
  }
}

// The program can be given no handle that the shim did not choose.
static bool has_handed_out_objects(const Frame *frame) {
  Digest now = {0};
  EACH_ARGUMENT(frame->call, argument, bytes) {
    if (argument->role == ROLE_OBJECTS) digest_add_bytes(&now, bytes, argument->size);
  }
  return !digests_equal(now, frame->objects_given);
}

bool only_works(const MathsCall *call) {
  for (int i = 0; i < call->count; i++)
    if (call->arguments[i].effect || call->arguments[i].role == ROLE_NEW_OBJECT) return false;
  return call->manner >= RUN && !call->recording;
}

static CUresult invoke(Frame *frame, Function *function, bool waits, uint64_t *returned) {
  // A result on the host comes once the GPU has got that far, which must hold up no other thread.
  bool vacates = waits && only_works(frame->call), records = frame->call->recording;
  if (records) TRY(driver.cuStreamBeginCapture_v2(frame->stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  if (vacates) seat_vacate(this_request);
  for (uint64_t times = frame->replay ? frame->replay->times : 1; times-- && !(int)*returned;)
    *returned = function(ALL(WHOLE_VALUE, REAL_VALUE));
  if (frame->scratch) driver.cuStreamSynchronize(frame->stream);
  if (vacates) seat_reclaim(this_request);
  if (!records) return CUDA_SUCCESS;
  CUresult result = driver.cuStreamEndCapture(frame->stream, (CUgraph *)&frame->created);
  if (!result && (int)*returned) driver.cuGraphDestroy(frame->created);
  return result;
}

static void fill_answer(const MathsCall *call, uint64_t returned, MathsAnswer *answer) {
  char *end = (char *)(answer + 1);
  *answer = (MathsAnswer){.returned = returned};
  EACH_ARGUMENT(call, argument, bytes) {
    if (argument->role == ROLE_OUT) end = mempcpy(end, bytes, maths_padded(argument->size));
  }
  if (call->returns_text)
    strncpy(end, (const char *)returned ?: "", MAX_MATHS_TEXT - 1), end[MAX_MATHS_TEXT - 1] = 0;
}

static CUresult make(Frame *frame, bool waits, uint64_t *returned) {
  const MathsCall *call = frame->call;
  Function *function = library_function(call->library, frame->replay ? call->replayed_as : call->function);
  if (!function) return CUDA_ERROR_NOT_SUPPORTED;
  TRY(find_stream(frame, call->stream, &frame->stream));
  EACH_ARGUMENT(call, argument, bytes) TRY(unpack(frame, argument, bytes));
  TRY(invoke(frame, function, waits, returned));
  if (!has_handed_out_objects(frame)) return CUDA_SUCCESS;
  fprintf(stderr, "gpupool: %s gave out an object of the library's own, which is not served.\n",
          maths_functions[call->function]);
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult call_make(const MathsCall *call, size_t size, MathsAnswer *answer, const Replay *replay,
                   uint64_t *returned) {
  Frame frame = {replay, .call = copy_of(call, size)};
  *returned = 0;
  CUresult result = make(&frame, answer, returned);
  if (!result && answer) fill_answer(frame.call, *returned, answer);
  if (!result && !(int)*returned && !only_works(call) && !(replay && replay->leaves_no_history))
    objects_note(call, size, replay ? replay->times : 1, frame.created);
  free(frame.scratch);
  free(frame.call);
  return result;
}

CUresult serve_gpAskMaths(const void *record, size_t size, void *answer, size_t answer_size) {
  const MathsCall *call = call_checked(record, size);
  if (answer_size != maths_answer_size(call)) return CUDA_ERROR_INVALID_VALUE;
  return call_make(call, size, answer, NULL, &(uint64_t){0});
}

CUresult serve_gpQueueMaths(const void *record, size_t size) {
  const MathsCall *call = call_checked(record, size);
  uint64_t returned;
  TRY(call_make(call, size, NULL, NULL, &returned));
  if (!(int)returned) return rehearsals_note(call, size), CUDA_SUCCESS;
  TRY(driver.cuCtxSynchronize());  // a kernel's fault is the truer cause
  char status[32];
  snprintf(status, sizeof status, "status %d", (int)returned);
  return dispatch_fail(CUDA_ERROR_UNKNOWN, maths_functions[call->function], status);
}
