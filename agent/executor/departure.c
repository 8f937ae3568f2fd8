#include "departure.h"

#include <stdarg.h>
#include <string.h>
#include <sys/random.h>

#include "arrays/contents.h"
#include "arrays/textures.h"
#include "clock.h"
#include "dispatch.h"
#include "downloads.h"
#include "driver.h"
#include "maths/replay.h"
#include "maths_tables.h"
#include "memory.h"
#include "process.h"
#include "survey.h"
#include "variables.h"

CUresult refuse(Departure *departure, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!*departure->reason) vsnprintf(departure->reason, sizeof departure->reason, format, arguments);
  va_end(arguments);
  return CUDA_ERROR_NOT_PERMITTED;
}

static CUresult explain(Departure *departure, CUresult result) {
  if (result == LINK_LOST) return refuse(departure, "the link to the destination broke");
  if (result && dispatch_failure()) return refuse(departure, "its GPU has failed with a CUDA error");
  return result ? refuse(departure, "it ended in %s", error_name(result)) : CUDA_SUCCESS;
}

CUresult departure_prepare(Departure *departure) {
  CUresult result = lister_start(departure);
  if (!result) result = pipe_pin(&departure->destination.ring.pipes[PIPE_UPLOADS]);
  return explain(departure, result ? result : survey_prepare());
}

static CUresult refuse_for_library(Departure *departure, const Arguments_gpLoadLibrary *wanted) {
  const MathsLibrary *library = &maths_libraries[wanted->library];
  char version[16];
  snprintf(version, sizeof version, VERSION_FORMAT, VERSION_PARTS(wanted->version));
  return refuse(departure, "the destination lacks %s %s. Run `gpupool libraries add %s==%s` there",
                library->title, version, library->package, version);
}

static CUresult replay(Departure *departure, const Object *object, const Record *record) {
  Exchange exchange = {
      .call = record->call, .waits = true, .drops_results = true, .arguments = {record + 1, record->size}};
  CUresult result = caller_exchange(&departure->destination, &exchange);
  departure->bytes_sent += record->size;
  if (!result || result == LINK_LOST) return result;
  if (record->call == CALL_gpHoldVariable)
    return refuse(
        departure,
        "the program holds the address of its variable %.200s, which lies elsewhere at the destination",
        CREATION_BYTES(object, gpFindVariable));
  if (record->call == CALL_gpLoadLibrary && result == CUDA_ERROR_NOT_FOUND)
    return refuse_for_library(departure, (const Arguments_gpLoadLibrary *)(record + 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    return refuse(departure, "the destination has too little free memory");
  return refuse(departure, "the destination answered %s with %s", handlers[record->call].name,
                error_name(result));
}

static CUresult replay_settings(Departure *departure, const Object *object, const Setting *setting) {
  for (; setting; setting = setting->next) TRY(replay(departure, object, setting->record));
  return CUDA_SUCCESS;
}

static CUresult replay_journal(Departure *departure) {
  TRY(replay_settings(departure, NULL, journal.context_settings));
  for (Object *object = journal.oldest; object; object = object->newer) {
    if (object->kind == KIND_TEXTURE) continue;
    TRY(replay(departure, object, object->creation));
    TRY(replay_settings(departure, object, object->settings));
  }
  return textures_send(departure);
}

static CUresult send_memory(Departure *departure) {
  Caller *destination = &departure->destination;
  Pipe *uploads = &destination->ring.pipes[PIPE_UPLOADS];
  for (Object *block = journal.oldest; block; block = block->newer) {
    if (block->kind != KIND_BLOCK) continue;
    TRY(send_gpUpload(destination, block->range.start, block->range.size, 0));
    TRY(download_into(uploads, block->range.start, block->range.size));
    pipe_publish(uploads);
    departure->bytes_sent += block->range.size;
  }
  return CUDA_SUCCESS;
}

static CUresult send_state(Departure *departure, Variables *variables) {
  TRY(dispatch_failure());
  TRY(driver.cuCtxSynchronize());
  TRY(maths_check(departure));
  TRY(variables_list(departure, variables));
  TRY(replay_journal(departure));
  TRY(maths_send(departure));
  TRY(variables_locate(departure, variables));

  Digest key, here, there;
  uint64_t stray_pointer;
  if (getrandom(&key, sizeof key, 0) != sizeof key) return CUDA_ERROR_OPERATING_SYSTEM;
  TRY(survey_memory(key, variables->left_behind, variables->left_behind_count, &here, &stray_pointer));
  if (stray_pointer) return variables_refuse_pointer(departure, variables, stray_pointer);

  TRY(variables_send(departure, variables));
  TRY(send_memory(departure));
  TRY(send_gpDigestMemory(&departure->destination, key, &there));
  if (memcmp(&here, &there, sizeof here))
    return refuse(departure, "the memory that arrived differs from what was sent");
  TRY(arrays_send(departure, key));
  return clock_carry_events(&departure->destination);
}

CUresult departure_send(Departure *departure) {
  Variables variables = {0};
  pthread_mutex_lock(&state_lock);
  CUresult result = send_state(departure, &variables);
  pthread_mutex_unlock(&state_lock);
  variables_free(&variables);
  return explain(departure, result);
}
