// Copies from the GPU. A queued one goes to pinned buffers in stream order, and on to the program later.
#pragma once
#include "records.h"
#include "ring.h"

bool downloads_start(Pipe *pipe);
// Puts every queued download that the GPU has finished into the pipe.
void downloads_deliver_finished(void);
// Sends a whole download that is in host memory already.
void downloads_send(uint64_t download, const void *bytes, size_t size);
bool downloads_are_pending(void);
void downloads_lock_pipe(void);
void downloads_unlock_pipe(void);
