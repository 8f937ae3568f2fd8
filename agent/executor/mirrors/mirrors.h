// Memory that the program and its kernels both use, of which each side has a copy. The shim opens each
// mirror, also at the destination of a move, so the journal knows nothing of them.
#pragma once
#include "caller.h"
#include "ranges.h"

bool mirrors_hold(uint64_t start, uint64_t size);
const Range *mirror_at(uint64_t address);
bool mirror_is_on_host(uint64_t address);
// In order of address.
void mirrors_each(RangeVisitor *visit, void *argument);
// Readies what finds and applies changes, the first time.
CUresult changes_start(void);
// For a program that has fallen silent, and so cannot open them anew.
CUresult mirrors_send(Caller *destination);
CUresult changes_send_harvest(Caller *destination);
