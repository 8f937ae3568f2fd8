// Copies to the GPU. Large ones go straight from the uploads pipe, whose room is freed as they finish.
#pragma once
#include "dispatch.h"

bool uploads_start(void);
// Around a gpUpload: its bytes must leave the pipe even if it fails, or the caller would wait for room.
void uploads_expect(const Request *request);
void uploads_skip_rest(void);
// Returns once no copy reads from any pipe.
void uploads_finish(void);
