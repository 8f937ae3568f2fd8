// The user's images that this node has been sent, in files named by their digests. The agent trims them.
#pragma once
#include <stddef.h>

void module_cache_keep(const void *image, size_t size);
