#pragma once

// The shim that stands in for a library of this name, or null.
const char *shim_path(const char *name);
