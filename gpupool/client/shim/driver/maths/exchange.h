// A packed call's way to its answer: from memory, queued, waited for, or recorded for a graph.
#pragma once
#include "packing.h"

// On success the program has its outputs and any new handle, and `*returned` is the library's.
CUresult maths_exchange(Packed *packed, const Invocation *invocation, const MathsArgument *arguments,
                        uint64_t *returned);
