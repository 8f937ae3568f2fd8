#include "round_trips.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "private.h"
#include "session.h"

// More than there are names, so that a search always ends.
#define ROOM 4093
#define SHOWN 10

typedef struct {
  const char *_Atomic call;
  _Atomic uint64_t count;
} Tally;

__thread const char *round_trip_reason;

static Tally tallies[ROOM];
static _Atomic uint64_t total;

void round_trips_count(const char *call) {
  call = round_trip_reason ?: call;
  round_trip_reason = NULL;
  total++;
  for (size_t place = (size_t)call;; place++) {
    Tally *tally = &tallies[place % ROOM];
    const char *there = NULL;
    if (atomic_compare_exchange_strong(&tally->call, &there, call) || there == call)
      return (void)tally->count++;
  }
}

// For programs that measure themselves.
EXPORT uint64_t gpupool_round_trips(void) { return total; }

static int commonest_first(const void *one, const void *other) {
  uint64_t a = ((const Tally *)one)->count, b = ((const Tally *)other)->count;
  return (a < b) - (a > b);
}

// A forked child has its parent's counts, but no session.
__attribute__((destructor)) static void show(void) {
  static Tally sorted[ROOM];
  if (!atoi(getenv("GPUPOOL_STATS") ?: "") || !total || session_check()) return;
  qsort(memcpy(sorted, tallies, sizeof sorted), ROOM, sizeof *sorted, commonest_first);
  char list[SHOWN * 100], *end = list;
  for (int i = 0; i < SHOWN && sorted[i].count; i++)
    end += sprintf(end, "%s%lu %.70s", i ? ", " : "", sorted[i].count, sorted[i].call);
  gpupool_complain("%lu round trips, most of them: %s.", total, list);
}
