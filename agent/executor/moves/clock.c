#include "clock.h"

#include <stdlib.h>

#include "driver.h"
#include "process.h"
#include "senders.h"

// Recorded when the vGPU arrived. Carried times count from it.
static CUevent arrival;

typedef struct {
  Object *event;
  bool recorded_here;
  double ms;
} Moment;

static CUresult record_now(CUevent *event) {
  TRY(driver.cuEventCreate(event, CU_EVENT_DEFAULT));
  TRY(driver.cuEventRecord(*event, gpu.own_stream));
  return driver.cuEventSynchronize(*event);
}

CUresult serve_gpStartClock(void) { return record_now(&arrival); }

CUresult serve_gpCarryEvent(Object *event, double milliseconds) {
  event->carried = arrival != NULL;
  event->carried_ms = milliseconds;
  return CUDA_SUCCESS;
}

// The driver calls an event that was never recorded an invalid handle.
static CUresult since_arrival(const Object *event, double *ms) {
  float measured;
  CUresult result = driver.cuEventElapsedTime_v2(&measured, arrival, event->real);
  bool carried = result == CUDA_ERROR_INVALID_HANDLE && event->carried;
  *ms = carried ? event->carried_ms : measured;
  return carried ? CUDA_SUCCESS : result;
}

CUresult serve_cuEventElapsedTime_v2(float *milliseconds, Object *start, Object *end) {
  CUresult result = driver.cuEventElapsedTime_v2(milliseconds, start->real, end->real);
  if (result != CUDA_ERROR_INVALID_HANDLE || !(start->carried || end->carried)) return result;
  double from, to;
  TRY(since_arrival(start, &from));
  TRY(since_arrival(end, &to));
  *milliseconds = to - from;
  return CUDA_SUCCESS;
}

static int newest_first(const void *left, const void *right) {
  const Moment *a = left, *b = right;
  return (a->ms < b->ms) - (a->ms > b->ms);
}

static size_t list_moments(CUevent now, Moment *moments) {
  float stay = 0, age;
  if (arrival) driver.cuEventElapsedTime_v2(&stay, arrival, now);
  size_t count = 0;
  for (Object *event = journal.oldest; event; event = event->newer) {
    if (event->kind != KIND_EVENT) continue;
    if (!driver.cuEventElapsedTime_v2(&age, event->real, now))
      moments[count++] = (Moment){event, true, -age};
    else if (event->carried)
      moments[count++] = (Moment){event, false, event->carried_ms - stay};
  }
  // A float's age is too coarse to keep two old events apart, so each is measured from the next newer one.
  qsort(moments, count, sizeof *moments, newest_first);
  for (size_t i = 1; i < count; i++)
    if (moments[i].recorded_here && moments[i - 1].recorded_here &&
        !driver.cuEventElapsedTime_v2(&age, moments[i].event->real, moments[i - 1].event->real))
      moments[i].ms = moments[i - 1].ms - age;
  return count;
}

CUresult clock_carry_events(Caller *destination) {
  CUevent now;
  TRY(record_now(&now));
  CUresult result = send_gpStartClock(destination);
  size_t objects = 0;
  for (Object *object = journal.oldest; object; object = object->newer) objects++;
  Moment *moments = allocate(objects * sizeof *moments);
  for (size_t i = 0, count = list_moments(now, moments); i < count && !result; i++)
    result = send_gpCarryEvent(destination, moments[i].event->id, moments[i].ms);
  free(moments);
  driver.cuEventDestroy_v2(now);
  return result;
}
