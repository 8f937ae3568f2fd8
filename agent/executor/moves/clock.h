// Events keep their times across a move, so that a program can time a span with a move in it.
#pragma once
#include "caller.h"

CUresult clock_carry_events(Caller *destination);
