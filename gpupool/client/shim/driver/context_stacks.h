// Each thread has a stack of contexts, whose top is its current one.
#pragma once
#include "core/handles.h"

CUresult context_push(Context *context);
// Takes it off this thread's stack, if it is on top.
void context_pop(const Context *context);
