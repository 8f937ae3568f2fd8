// What the rest of the shim asks of stream capture. Each is cheap while no capture is under way.
#pragma once
#include "driver/work.h"

// Whether a capture has taken the work, or forbids it. If so, `*result` is the call's.
bool capture_claims(Stream stream, const Work *work, CUresult *result);
// A graph's node records the event.
void capture_note_record(ObjectId event);
// Work that is refused ruins the capture that it was meant for. Returns `error`.
CUresult capture_note_failure(Stream stream, CUresult error);
// Before an event is timed. A refusal leaves the capture sound.
CUresult capture_allows_event_timing(ObjectId event);
// Before a wait or a query. One that is forbidden ruins the capture.
CUresult capture_allows_stream_wait(Stream stream);
CUresult capture_allows_event_wait(ObjectId event);
CUresult capture_allows_device_wait(Vgpu *vgpu);
// Before a call that CUDA counts as unsafe during a capture, such as cuMemAlloc.
CUresult capture_allows_unsafe_call(void);
// A stream or an event is about to be destroyed.
void capture_forget(ObjectId id);
