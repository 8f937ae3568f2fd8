// Modules, with their kernels and variables.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// The driver takes no length, so an image must not claim more bytes than came, nor point elsewhere.
bool image_ends_in_time(const char *image, size_t size);
