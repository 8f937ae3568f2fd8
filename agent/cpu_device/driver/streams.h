// The queue already runs everything in order, so a stream or an event only remembers what to wait for.
#pragma once

#include "queue.h"

// Fails if work cannot be put on the stream.
CUresult stream_ready(CUstream stream);
// The graph that takes its fills instead, if it is being captured. No other work can be.
CUgraph stream_capture(CUstream stream);
Ticket stream_submit(CUstream stream, Job *job, void *argument);
