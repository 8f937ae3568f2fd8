#include "recordings.h"

#include <stdlib.h>

#include "objects.h"

static _Atomic unsigned *references_to(uint64_t recording) {
  return handle_entry(object_id(recording))->detail;
}

static CUresult launch(uint64_t recording, Stream stream) {
  ENTER(channel, stream.context->vgpu);
  return send_gpLaunchRecording(&channel->caller, recording, stream.id);
}

static CUresult perform(const Work *work, Stream stream) {
  uint64_t recording = ((const RecordedWork *)work)->recording;
  CUresult result = launch(recording, stream);
  recording_release(recording);
  return result;
}

CUresult recording_create(Vgpu *vgpu, RecordedWork *work) {
  ObjectId id;
  _Atomic unsigned *references = malloc(sizeof *references);
  if (!references || handle_create(KIND_RECORDING, device_context(vgpu), 0, &id)) {
    free(references);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *references = 1;
  handle_entry(id)->detail = references;
  *work = (RecordedWork){{WORK_RECORDED, sizeof *work, .perform = perform}, (uint64_t)handle_of(id)};
  return CUDA_SUCCESS;
}

void recording_retain(uint64_t recording) { ++*references_to(recording); }

static CUresult forget(uint64_t recording) {
  ENTER(channel, handle_entry(object_id(recording))->context->vgpu);
  return send_gpForgetRecording(&channel->caller, recording);
}

void recording_release(uint64_t recording) {
  if (--*references_to(recording)) return;
  forget(recording);
  handle_release(object_id(recording));
}
