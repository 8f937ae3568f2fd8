#include "capture.h"

bool capture_claims(Stream stream, const Work *work, CUresult *result) {
  (void)stream, (void)work, (void)result;
  return false;
}

CUresult capture_allows_stream_wait(Stream stream) { return (void)stream, CUDA_SUCCESS; }
CUresult capture_allows_event_wait(ObjectId event) { return (void)event, CUDA_SUCCESS; }
CUresult capture_allows_device_wait(Vgpu *vgpu) { return (void)vgpu, CUDA_SUCCESS; }
CUresult capture_allows_unsafe_call(void) { return CUDA_SUCCESS; }
void capture_forget(ObjectId id) { (void)id; }
