// Whether streams have come to the end of their work.
#include "driver.h"
#include "process.h"

// Of streams that were destroyed with work still in them.
static CUevent *ends;
static size_t end_count;

static void forget_reached_ends(void) {
  for (size_t i = end_count; i--;) {
    if (driver.cuEventQuery(ends[i]) == CUDA_ERROR_NOT_READY) continue;
    driver.cuEventDestroy_v2(ends[i]);
    ends[i] = ends[--end_count];
  }
}

static CUresult mark_end(CUstream stream, CUevent *end) {
  TRY(driver.cuEventCreate(end, CU_EVENT_DISABLE_TIMING));
  CUresult result = driver.cuEventRecord(*end, stream);
  if (result) driver.cuEventDestroy_v2(*end);
  return result;
}

CUresult serve_cuStreamDestroy_v2(CUstream stream) {
  forget_reached_ends();
  ends = grown(ends, end_count, sizeof *ends);
  if (driver.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY && !mark_end(stream, &ends[end_count]))
    end_count++;
  return driver.cuStreamDestroy_v2(stream);
}

CUresult serve_gpQueryIdle(void) {
  forget_reached_ends();
  if (end_count) return CUDA_ERROR_NOT_READY;
  for (Object *object = journal.oldest; object; object = object->newer)
    if (object->kind == KIND_STREAM) TRY(driver.cuStreamQuery(object->real));
  return driver.cuStreamQuery(NULL);
}

// Unlike a wait for the stream, this covers the legacy stream's work that its next call would follow.
CUresult serve_gpReachStreamEnd(CUstream stream) {
  CUevent end;
  TRY(mark_end(stream, &end));
  CUresult result = driver.cuEventSynchronize(end);
  driver.cuEventDestroy_v2(end);
  return result;
}
