// Makes the libraries' objects again at a move's destination. All of it needs the state's lock.
#pragma once
#include "moves/outbox.h"
#include "objects.h"

// Starts from a destination that has nothing, or stops.
void maths_follow(bool follows, bool rehearses);
// The calls that the destination has yet to make: after the journal's, whose streams they name, and before
// the memory, to which a library may write. The last refuses the move if an object cannot be made again.
CUresult maths_gather(Outbox *outbox, bool is_last);
// Where the call that destroys an object goes, if the destination has it. Else null.
Caller *maths_farewells(const Deed *creation);
