// Runs gpupool_ptx, whose __main__.py describes the exchange.
#pragma once

#include <limits.h>

#include "device.h"

// Gives the path of the kernel's library, or of the module's manifest if `kernel` is NULL.
// A refusal is explained on stderr.
CUresult translate(const void *image, size_t size, const char *kernel, char path[PATH_MAX]);
// The same, but the explanation takes the place of the path.
CUresult translate_quietly(const void *image, size_t size, const char *kernel, char path[PATH_MAX]);
