#include "rehearsals.h"

#include <string.h>

#include "calls.h"
#include "driver.h"
#include "libraries.h"
#include "objects.h"

#define MOST_SHAPES 2048

typedef int SetStream(void *handle, CUstream stream);

static bool is_listening;
static uint32_t shapes[2 * MOST_SHAPES];
static Deed *noted[MOST_SHAPES];
static unsigned shape_count, noted_count;

void rehearsals_forget(void) {
  while (noted_count) deed_release(noted[--noted_count]);
}

void rehearsals_listen(bool listens) {
  rehearsals_forget();
  memset(shapes, 0, sizeof shapes);
  shape_count = 0;
  is_listening = listens;
}

static bool is_new_shape(uint32_t shape) {
  uint32_t *slot = &shapes[shape % (2 * MOST_SHAPES)];
  for (shape |= 1; *slot && *slot != shape;) slot = &shapes[(slot - shapes + 1) % (2 * MOST_SHAPES)];
  if (*slot || shape_count == MOST_SHAPES) return false;
  shape_count++;
  return (*slot = shape);
}

// The others load their kernels as a plan is made, or may not be captured.
static const char *stream_setter(const MathsCall *call) {
  if (is_of_library(call, "cublasLt")) return "";  // each call names its stream
  if (is_of_library(call, "cublas")) return "cublasSetStream_v2";
  return is_of_library(call, "cudnn") ? "cudnnSetStream" : NULL;
}

void rehearsals_note(const MathsCall *call, size_t size) {
  if (!is_listening || !only_works(call) || !is_new_shape(call->shape) || !stream_setter(call)) return;
  Deed *deed = deed_add(call, size, 1);
  deed->is_rehearsal = true;
  if (deed->spoiled_by)
    deed_release(deed);
  else
    noted[noted_count++] = deed;
}

// Setting a handle's stream undoes other settings, so all of them are made again.
static CUresult set_up(MathsObject *handle, SetStream *set_stream, const Replay *how) {
  uint64_t returned = set_stream(handle->real, how->only_spare_stream ? how->spare_stream : NULL);
  for (unsigned i = 0; i < handle->setting_count && !(int)returned; i++)
    TRY(call_make(handle->settings[i]->call, handle->settings[i]->size, NULL, how, &returned));
  return (int)returned ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

// A failure only leaves the loading for later.
static void capture(const MathsCall *call, size_t size, const Replay *how) {
  CUgraph graph;
  CUgraphExec executable;
  if (driver.cuStreamBeginCapture_v2(how->spare_stream, CU_STREAM_CAPTURE_MODE_RELAXED)) return;
  call_make(call, size, NULL, how, &(uint64_t){0});
  if (driver.cuStreamEndCapture(how->spare_stream, &graph)) return;
  if (!driver.cuGraphInstantiateWithFlags(&executable, graph, 0)) driver.cuGraphExecDestroy(executable);
  driver.cuGraphDestroy(graph);
}

CUresult serve_gpRehearseMaths(const void *record, size_t size) {
  const MathsCall *call = call_checked(record, size);
  const char *setter = stream_setter(call);
  Replay how = {.times = 1, .only_spare_stream = true, .leaves_no_history = true};
  if (!setter || !only_works(call) || !call->count) return CUDA_ERROR_INVALID_VALUE;
  TRY(replay_stream(&how.spare_stream));
  if (!*setter) return capture(call, size, &how), CUDA_SUCCESS;
  MathsObject *handle = call->arguments->role == ROLE_OBJECT ? object_find(call->arguments->value) : NULL;
  SetStream *set_stream = library_symbol(call->library, setter);
  if (!handle || !set_stream) return CUDA_SUCCESS;
  if (!set_up(handle, set_stream, &how)) capture(call, size, &how);
  how.only_spare_stream = false;
  return set_up(handle, set_stream, &how);
}
