// Reads all of the vGPU's memory on the GPU itself, at both ends of a move.
#pragma once
#include "ranges.h"
#include "records.h"

// A first launch may have to compile the kernel, which should not happen during the pause.
CUresult survey_prepare(void);
// `ranges` are in order. `stray_pointer` is a word that points into one of them, or zero.
CUresult survey_memory(Digest key, const Range *ranges, size_t count, Digest *digest,
                       uint64_t *stray_pointer);
