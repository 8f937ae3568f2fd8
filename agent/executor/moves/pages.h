// Finds the pages that differ between the two ends, by hashes that each GPU computes, and sends them.
//
// The destination hashes what it got, so it does no harm if a kernel writes to a page while that is read.
#pragma once
#include "departure.h"
#include "survey.h"

// `targets` may be null.
CUresult pages_survey(const Targets *targets, Round *round);
CUresult pages_send(uint64_t most_bytes);
// Learns the hashes of what has been sent since it last asked.
CUresult pages_ask_destination(void);
void pages_doubt_destination(void);
// Has the destination compare all of its pages with the last survey here.
CUresult pages_check(void);
