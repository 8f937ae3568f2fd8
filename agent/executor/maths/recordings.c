#include "recordings.h"

#include "driver.h"
#include "replay.h"

static MathsObject *find(uint64_t recording) {
  MathsObject *object = object_find(recording);
  return object && object->creation->call->recording == recording ? object : NULL;
}

CUresult recording_graph(uint64_t recording, CUgraph *graph) {
  const MathsObject *object = find(recording);
  if (object) *graph = object->real;
  return object ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult serve_gpLaunchRecording(uint64_t recording, CUstream stream) {
  MathsObject *object = find(recording);
  if (!object) return CUDA_ERROR_INVALID_HANDLE;
  if (!object->executable) TRY(driver.cuGraphInstantiateWithFlags(&object->executable, object->real, 0));
  return driver.cuGraphLaunch(object->executable, stream);
}

// There is none if the call failed.
CUresult serve_gpForgetRecording(uint64_t recording) {
  MathsObject *object = find(recording);
  if (!object) return CUDA_SUCCESS;
  if (maths_farewells(object->creation)) send_gpForgetRecording(maths_farewells(object->creation), recording);
  if (object->executable) driver.cuGraphExecDestroy(object->executable);
  driver.cuGraphDestroy(object->real);
  object_remove(object);
  return CUDA_SUCCESS;
}
