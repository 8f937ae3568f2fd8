// Streams: finding, creating and destroying them, and what is asked about them.
#include "forwarders.h"
#include "graphs/capture.h"
#include "private.h"

static __thread CUstream own_streams[MAX_VGPUS];
static __thread bool default_is_own;
static pthread_key_t thread_end;

bool gpupool_choose_default_stream(bool per_thread) {
  bool before = default_is_own;
  default_is_own = per_thread;
  return before;
}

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
  return stream == STREAM_PER_THREAD || (!stream && default_is_own) ? find_own_stream(current, id)
                                                                    : CUDA_SUCCESS;
}

CUresult stream_resolve(CUstream handle, Stream *stream) {
  stream->context = NULL;
  return stream_find(handle, &stream->context, &stream->id);
}

bool stream_is_blocking(Stream stream) {
  return stream.id && handle_entry(stream.id)->kind == KIND_STREAM &&
         !(handle_entry(stream.id)->flags & CU_STREAM_NON_BLOCKING);
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority) {
  Stream stream;
  if (flags & ~CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
  TRY(forward_cuStreamCreateWithPriority(handle, flags, priority));
  TRY(stream_resolve(*handle, &stream));
  handle_entry(stream.id)->flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, 0);
}

static CUresult destroy(const Work *work, Stream stream) {
  (void)work;
  return forward_cuStreamDestroy_v2(handle_of(stream.id));
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  Stream stream = {0};
  TRY(handle_find(handle, KIND_STREAM, &stream.context, &stream.id));
  capture_forget(stream.id);
  return work_enqueue(stream, &(Work){WORK_OTHER, sizeof(Work), .perform = destroy});
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
  Stream stream;
  TRY(stream_resolve(handle, &stream));
  if (!context) return CUDA_ERROR_INVALID_VALUE;
  *context = stream.context->handle;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green) {
  if (green) *green = NULL;
  return cuStreamGetCtx(handle, green && !context ? &(CUcontext){0} : context);
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice *device) {
  CUcontext context;
  TRY(cuStreamGetCtx(handle, &context));
  return cuCtxGetDevice_v2(device, context);
}

// Handles never repeat. A legacy stream has none, and goes by its context's.
CUresult cuStreamGetId(CUstream handle, unsigned long long *id) {
  Stream stream;
  TRY(stream_resolve(handle, &stream));
  if (!id) return CUDA_ERROR_INVALID_VALUE;
  *id = (uint64_t)(stream.id ? handle_of(stream.id) : stream.context->handle);
  return CUDA_SUCCESS;
}
