#include "replay.h"

#include "calls.h"
#include "driver.h"
#include "maths_tables.h"
#include "objects.h"

// The calls are queued, since there are thousands. The first that fails is told at the end.
static struct {
  unsigned function;
  int status;
  CUresult result;
} failure;

CUresult maths_check(Departure *departure) {
  const char *call = objects_spoiled_by();
  return call ? refuse(departure, "one of its objects holds state from %s, which cannot be made again", call)
              : CUDA_SUCCESS;
}

CUresult maths_send(Departure *departure) {
  Caller *destination = &departure->destination;
  unsigned function;
  int status;
  if (!oldest_deed) return CUDA_SUCCESS;
  for (const Deed *deed = oldest_deed; deed; deed = deed->newer) {
    TRY(send_gpReplayMaths(destination, deed->call, deed->size, deed->times));
    departure->bytes_sent += deed->size;
  }
  for (const Deed *deed = oldest_deed; deed; deed = deed->newer)
    if (deed->farewell) TRY(send_gpReplayMaths(destination, deed->farewell, deed->farewell_size, 1));
  CUresult result = send_gpEndMathsReplay(destination, &function, &status);
  if (result || !status) return result;
  if (function >= FUNCTION_COUNT) return CUDA_ERROR_UNKNOWN;
  return refuse(departure, "the destination answered %s with status %d", maths_functions[function], status);
}

static CUresult replay(const MathsCall *call, size_t size, uint64_t times) {
  static CUstream spare_stream;
  uint64_t returned;
  if (!spare_stream) TRY(driver.cuStreamCreateWithPriority(&spare_stream, CU_STREAM_NON_BLOCKING, 0));
  Replay how = {times, spare_stream, 0};
  if (is_draw(call) && call->key) TRY(driver.cuMemAlloc_v2(&how.scratch, call->key));
  CUresult result = call_make(call, size, NULL, &how, &returned);
  if (!result && is_draw(call)) result = driver.cuCtxSynchronize();  // the next may be in another stream
  if (how.scratch) driver.cuMemFree_v2(how.scratch);
  failure.status = returned;
  return result;
}

CUresult serve_gpReplayMaths(const void *record, size_t size, uint64_t times) {
  const MathsCall *call = call_checked(record, size);
  if (failure.result || failure.status) return CUDA_SUCCESS;
  failure.function = call->replayed_as;
  failure.result = replay(call, size, times);
  return CUDA_SUCCESS;
}

CUresult serve_gpEndMathsReplay(unsigned *function, int *status) {
  *function = failure.function, *status = failure.status;
  return failure.result ?: driver.cuCtxSynchronize();
}
