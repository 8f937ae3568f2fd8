// A longer link, for benchmarks and tests. A relay holds back all that it hears, for the whole of the added
// round trip: neither end could tell that from half of it each way.
#pragma once
#include "ring.h"

bool delay_set(uint64_t nanoseconds);
// At once, unless a delay is set. For one thread at a time.
void delayed_move(Cursor *cursor, uint64_t position);
