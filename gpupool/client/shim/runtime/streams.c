// Streams and events. The two APIs share their handles and their flags.
#include "runtime.h"

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  IN_CONTEXT(cuStreamCreateWithPriority(stream, flags, priority));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  IN_CONTEXT(cuStreamCreate(stream, flags));
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) { IN_CONTEXT(cuStreamCreate(stream, 0)); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) { IN_CONTEXT(cuStreamDestroy_v2(stream)); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { IN_CONTEXT(cuStreamSynchronize(stream)); }

cudaError_t cudaStreamQuery(cudaStream_t stream) { IN_CONTEXT(cuStreamQuery(stream)); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  IN_CONTEXT(cuStreamWaitEvent(stream, event, flags));
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) {
  IN_CONTEXT(cuStreamGetFlags(stream, flags));
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) {
  IN_CONTEXT(cuStreamGetPriority(stream, priority));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  IN_CONTEXT(cuEventCreate(event, flags));
}

cudaError_t cudaEventCreate(cudaEvent_t *event) { IN_CONTEXT(cuEventCreate(event, 0)); }

cudaError_t cudaEventDestroy(cudaEvent_t event) { IN_CONTEXT(cuEventDestroy_v2(event)); }

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  IN_CONTEXT(cuEventRecordWithFlags(event, stream, flags));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  IN_CONTEXT(cuEventRecord(event, stream));
}

cudaError_t cudaEventQuery(cudaEvent_t event) { IN_CONTEXT(cuEventQuery(event)); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) { IN_CONTEXT(cuEventSynchronize(event)); }

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  IN_CONTEXT(cuEventElapsedTime_v2(milliseconds, start, end));
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) {
  IN_CONTEXT(cuStreamGetId(stream, id));
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device) {
  IN_CONTEXT(cuStreamGetDevice(stream, device));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument) {
  IN_CONTEXT(cuLaunchHostFunc(stream, function, argument));
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void *argument,
                                  unsigned flags) {
  IN_CONTEXT(cuStreamAddCallback(stream, (CUstreamCallback)(void (*)(void))function, argument, flags));
}
