// Makes a call to a maths library, as its record describes it.
#pragma once
#include "records.h"

// How a move makes it again.
typedef struct {
  uint64_t times;
  CUstream spare_stream;  // stands in for one that the program has destroyed
  CUdeviceptr scratch;    // takes what a generator draws
  bool only_spare_stream, leaves_no_history;
} Replay;

CUresult replay_stream(CUstream *spare);
// Whether it leaves every object as it was.
bool only_works(const MathsCall *call);
// A record that does not hold together ends the executor.
const MathsCall *call_checked(const void *record, size_t size);
// `answer` may be null, and so may `replay`.
CUresult call_make(const MathsCall *call, size_t size, MathsAnswer *answer, const Replay *replay,
                   uint64_t *returned);
