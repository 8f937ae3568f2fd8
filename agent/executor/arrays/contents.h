// What arrays hold, in a move. Kernels cannot read an array as plain memory, so the host digests them.
#pragma once
#include "departure.h"

// Fails unless the destination reads the same back.
CUresult arrays_send(Departure *departure, Digest key);
