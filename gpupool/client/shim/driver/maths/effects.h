// What a library call that has succeeded does to the shim's objects.
#pragma once
#include "packing.h"

// Before the call: chooses the handle of what it creates, if anything.
CUresult effects_prepare(Packed *packed);
CUresult effects_apply(const Packed *packed, const Invocation *invocation, const MathsArgument *given);
// Instead, if the call has failed.
void effects_undo(const Packed *packed);
