#pragma once
#include <stdbool.h>
#include <string.h>

// The shim that stands in for a library of this name, or null.
const char *shim_path(const char *name);

// Whether the file is the soname itself, or that with the rest of its version.
static inline bool goes_by(const char *file, const char *soname) {
  size_t length = strlen(soname);
  return !strncmp(file, soname, length) && (!file[length] || file[length] == '.');
}
