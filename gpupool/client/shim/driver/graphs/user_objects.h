// The program's own resources, which graphs keep alive by counting references.
#pragma once
#include "records.h"

// A graph's list. Null is an empty one.
typedef struct References References;

// Adds one reference to `to` for each object in `from`.
CUresult references_copy(const References *from, References **to);
// One list in place of the two.
References *references_join(References *first, References *second);
void references_drop(References *references);
