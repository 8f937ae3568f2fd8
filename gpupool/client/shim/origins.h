// Puts a stand-in in the place of a maths library, once the loader has found the real one. The stand-in is
// told which file that was, so that the executor can use the same version.
#pragma once
#include <link.h>
#include <stdbool.h>

// Put before a full path, it has the loader take that file, and no stand-in.
#define THE_FILE_ITSELF "/././."

void origins_start(const char *shim_folder, int length);
// For each name that the loader tries. Null if it is to go on with that name.
const char *origins_stand_in_for(const char *name, unsigned step);
// For each object that it has mapped. Returns whether it is a stand-in.
bool origins_tell(const struct link_map *object);
