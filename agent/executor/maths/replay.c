#include "replay.h"

#include "calls.h"
#include "driver.h"
#include "libraries.h"
#include "moves/arrival.h"
#include "moves/departure.h"
#include "rehearsals.h"

static Outbox farewells;

void maths_follow(bool follows, bool rehearses) {
  outbox_send(&farewells, NULL, NULL);
  rehearsals_listen(rehearses);
  for (Deed *deed = oldest_deed; deed && !follows; deed = deed->newer) deed->times_sent = 0;
}

Caller *maths_farewells(const Deed *creation) { return creation->times_sent ? &farewells.caller : NULL; }

CUresult maths_gather(Outbox *outbox, bool is_last) {
  if (is_last) rehearsals_listen(false);
  const char *spoiled_by = objects_spoiled_by();
  if (spoiled_by && !is_last) return CUDA_SUCCESS;  // it may be gone by the pause
  if (spoiled_by)
    return refuse("one of its objects holds state from %s, which cannot be made again", spoiled_by);
  for (Deed *deed = oldest_deed; deed; deed = deed->newer) {
    if (deed->times_sent == deed->times) continue;
    if (deed->is_rehearsal)
      send_gpRehearseMaths(&outbox->caller, deed->call, deed->size);
    else
      send_gpReplayMaths(&outbox->caller, deed->call, deed->size, deed->times - deed->times_sent);
    if (deed->farewell) send_gpReplayMaths(&farewells.caller, deed->farewell, deed->farewell_size, 1);
    deed->times_sent = deed->times;
  }
  outbox_take_over(outbox, &farewells);
  rehearsals_forget();
  return CUDA_SUCCESS;
}

// The stream that an earlier round gave an object may have been destroyed since. cuBLAS forgets its workspace
// whenever it is given one.
static CUresult restate_stream(const MathsObject *object, const Replay *how) {
  bool is_due = false;
  for (unsigned i = 0; i < object->setting_count; i++) {
    const Deed *setting = object->settings[i];
    is_due = sets_stream(setting) || (is_due && is_of_library(setting->call, "cublas"));
    if (is_due) TRY(call_make(setting->call, setting->size, NULL, how, &(uint64_t){0}));
  }
  return CUDA_SUCCESS;
}

static CUresult restate_streams(const MathsCall *call, CUstream spare) {
  for (const MathsArgument *each = call->arguments; each < call->arguments + call->count; each++) {
    bool works = each->role == ROLE_OBJECT && (!each->effect || each->effect == EFFECT_ADVANCES);
    const MathsObject *object = works ? object_find(each->value) : NULL;
    if (object) TRY(restate_stream(object, &(Replay){1, spare, .leaves_no_history = true}));
  }
  return CUDA_SUCCESS;
}

CUresult serve_gpReplayMaths(const void *record, size_t size, uint64_t times) {
  const MathsCall *call = call_checked(record, size);
  uint64_t returned;
  Replay how = {.times = times};
  TRY(replay_stream(&how.spare_stream));
  TRY(restate_streams(call, how.spare_stream));
  if (is_draw(call) && call->key) TRY(driver.cuMemAlloc_v2(&how.scratch, call->key));
  CUresult result = call_make(call, size, NULL, &how, &returned);
  if (!result && is_draw(call)) result = driver.cuCtxSynchronize();  // the next may be in another stream
  if (how.scratch) driver.cuMemFree_v2(how.scratch);
  if (result || !(int)returned) return result;
  return arrival_refuse("the destination answered %s with status %d", maths_functions[call->replayed_as],
                        (int)returned);
}
