// Reads the vGPU's memory on the GPU itself, at both ends of a move, and while the program's kernels run.
#pragma once
#include <pthread.h>

#include "ranges.h"
#include "records.h"
#include "survey_layout.h"

#define MOST_TARGETS (1 << 17)
#define SPARE_BUFFER_SIZE (1 << 20)

typedef struct {
  const Range *ranges;  // in order
  SurveyHit *hits;
  size_t count;
} Targets;

// Held while a move reads GPU memory, and so by whoever would free some. It comes after the state's lock.
extern pthread_mutex_t reading_lock;

// A first launch may have to compile the kernel, which should not happen during the pause.
CUresult survey_prepare(void);
// With the lock. Up to PAGES_IN_A_BATCH pieces, of up to a page each. `targets` may be null.
CUresult survey_pieces(Digest key, const Range *pieces, size_t count, Digest *hashes, const Targets *targets);
// Pinned memory, once it is prepared, for the one departure that there is at a time.
char *survey_spare_buffer(void);

static inline Range page_of(Range range, uint64_t number) {
  uint64_t offset = number * MOVE_PAGE, left = range.size - offset;
  return (Range){range.start + offset, left < MOVE_PAGE ? left : MOVE_PAGE};
}

static inline uint64_t pages_in(Range range) { return range.size / MOVE_PAGE + (range.size % MOVE_PAGE > 0); }
