// A move, from the side of the executor that the vGPU leaves. It calls the new executor as a shim would,
// and changes nothing here, so that a move that fails leaves the program where it was.
#pragma once
#include <stdio.h>

#include "journal.h"
#include "senders.h"

typedef struct {
  Caller destination;
  FILE *lister_input, *lister_output;  // a helper that lists the variables of a module's image
  int lister;
  uint64_t bytes_sent;
  char reason[400];
} Departure;

// While the program still runs.
CUresult departure_prepare(Departure *departure);
// While it is paused. On failure, `reason` says why.
CUresult departure_send(Departure *departure);
// Gives the reason, and returns an error.
CUresult refuse(Departure *departure, const char *format, ...) __attribute__((format(printf, 2, 3)));
