// The node's copies of the maths libraries, which the agent lists in a catalogue.
#pragma once
#include "maths_tables.h"
#include "records.h"

// Null, after a line for the program, if the library is not loaded or is of a version without the call.
void *library_function(unsigned library, unsigned function);
// The same, without the line.
void *library_symbol(unsigned library, const char *name);
// By the start of its name.
bool is_of_library(const MathsCall *call, const char *prefix);
