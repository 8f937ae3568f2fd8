// Stream-ordered pools. They exist in the shim alone, on top of its heap, so their memory moves like any
// other and counts against the same limit.
#pragma once
#include "core/addresses.h"
#include "driver/work.h"

// Null unless it came from a pool.
CUmemoryPool pool_holding(const Allocation *allocation);
// Taken before a wait. What had been freed by then is out of use once the wait has ended.
uint64_t pools_moment(void);
// `stream` is null after a wait for the whole vGPU.
void pools_note_wait(Vgpu *vgpu, const Stream *stream, uint64_t moment);
// Waits for the vGPU and frees all that its pools keep. False if they kept nothing.
bool pools_give_back(Vgpu *vgpu);
