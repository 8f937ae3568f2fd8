// A library loads each kernel at its first use, which would hold up the program's first step after a move. So
// the calls that it makes meanwhile are made at the destination too, one of each shape, in a capture that is
// thrown away.
#pragma once
#include "records.h"

void rehearsals_listen(bool listens);
// After a queued call has succeeded.
void rehearsals_note(const MathsCall *call, size_t size);
// Lets go of those that have been noted so far.
void rehearsals_forget(void);
