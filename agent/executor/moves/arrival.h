// A move, from the side of the executor that the vGPU comes to. It makes all the checks, and gives the
// reasons, since what calls it may be no more than a file.
#pragma once
#include "dispatch.h"

// Gives the reason why the call that is running fails, and returns an error.
CUresult arrival_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Tells the source why a call failed. It needs the state's lock.
void arrival_fail(Request *request, CUresult result);

void arrival_begin(void);
// Whether this executor holds only part of a vGPU.
bool arrival_is_unfinished(void);
