// Streams and events, where the generated stubs need help.
#include "core/handles.h"
#include "forwarders.h"
#include "private.h"

#define STREAM_LEGACY ((CUstream)1)
#define STREAM_PER_THREAD ((CUstream)2)

static __thread CUstream own_streams[MAX_VGPUS];
static pthread_key_t thread_end;

static void destroy_own_streams(void *streams) {
  for (int number = 0; number < MAX_VGPUS; number++) cuStreamDestroy_v2(((CUstream *)streams)[number]);
}

static void create_key(void) { pthread_key_create(&thread_end, destroy_own_streams); }

static CUresult find_own_stream(Context *context, ObjectId *id) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  CUstream *stream = &own_streams[context->vgpu->number];
  if (handle_find(*stream, KIND_STREAM, &context, id) == CUDA_SUCCESS) return CUDA_SUCCESS;
  pthread_once(&once, create_key);
  pthread_setspecific(thread_end, own_streams);
  TRY(cuStreamCreate(stream, CU_STREAM_DEFAULT));
  return handle_find(*stream, KIND_STREAM, &context, id);
}

CUresult stream_find(CUstream stream, Context **context, ObjectId *id) {
  if (stream && stream != STREAM_LEGACY && stream != STREAM_PER_THREAD)
    return handle_find(stream, KIND_STREAM, context, id);
  Context *current;
  TRY(context_current(&current));
  if (!*context) *context = current;
  if ((*context)->vgpu != current->vgpu) return CUDA_ERROR_INVALID_HANDLE;
  *id = 0;
  return stream == STREAM_PER_THREAD ? find_own_stream(current, id) : CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  if (flags & ~CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
  return forward_cuStreamCreateWithPriority(stream, flags, priority);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  Context *waiting = NULL, *awaited = NULL;
  ObjectId id;
  TRY(stream_find(stream, &waiting, &id));
  TRY(handle_find(event, KIND_EVENT, &awaited, &id));
  if (flags) return flags == 1 ? CUDA_ERROR_ILLEGAL_STATE : CUDA_ERROR_INVALID_VALUE;  // 1 is for captures
  // Executors know nothing of each other, so between vGPUs it is the host that waits.
  return waiting->vgpu == awaited->vgpu ? forward_cuStreamWaitEvent(stream, event, 0)
                                        : cuEventSynchronize(event);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  if (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS))
    return CUDA_ERROR_INVALID_VALUE;
  if (flags & CU_EVENT_INTERPROCESS) return NOT_SERVED("an interprocess event");
  return forward_cuEventCreate(event, flags);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  if (flags) return flags == 1 ? CUDA_ERROR_ILLEGAL_STATE : CUDA_ERROR_INVALID_VALUE;  // 1 is for captures
  return cuEventRecord(event, stream);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
