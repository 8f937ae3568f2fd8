// Remembers what the executor answered, by the shape of the question. Its size is fixed: it forgets at
// random.
#pragma once
#include "records.h"

// An answer may be empty, which says just that the call succeeded.
void answers_remember(Digest question, const void *answer, size_t size);
bool answers_recall(Digest question, void *answer, size_t size);
