// Has Linux note which pages are written, without signals or a helper thread. That needs version 6.7.
#pragma once
#include "ranges.h"

// False if their writes cannot be tracked.
bool tracking_watch(Range pages);
// Visits the runs of pages that were written since the last time. False if some may have been missed.
bool tracking_take_written(Range pages, RangeVisitor *visit, void *argument);
