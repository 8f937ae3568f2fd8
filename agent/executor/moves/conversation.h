// Parking a vGPU whose program cannot be asked to pause, because its link has fallen silent.
//
// The ring may be in the middle of anything. So its positions are parked too, with the call that is half read
// or half done and all that the program may not have heard. A new executor carries on from just there, and
// the shim never knows.
#pragma once
#include "dispatch.h"

// Keeps the relay from the ring, if its link has been down for so long.
bool conversation_freeze(uint64_t silence_ms);
// In place of the shim: waits until all that can be done without the program is, and sends the mirrors.
CUresult conversation_settle(void);
// After the rest of the departure.
CUresult conversation_send(void);
// Puts the ring back as it was. It returns once the program has made room for all that it had not heard.
void conversation_thaw(void);
// Carries on with one that has arrived, if any. Only the move's last call may ask: an unfinished copy keeps
// the state's lock until the program is back, and that waits for the move to end.
CUresult conversation_take_up(void);

bool conversation_is_frozen(void);
// For a long download, with the state's lock: returns once the ring has thawed.
void conversation_yield(uint64_t offset);
