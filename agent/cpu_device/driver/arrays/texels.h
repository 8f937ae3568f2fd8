// Single texels, as a kernel gets them.
#pragma once

#include "textures.h"

typedef union {
  float real[4];
  uint32_t bits[4];
} Texel;

// Whether its texels are floats, which alone can be filtered.
bool texture_gives_reals(const Texture *texture);
// The place must lie inside the image.
Texel texel_at(Thread *thread, const Texture *texture, const Image *image, const int64_t at[3]);
Texel texel_of_border(const Texture *texture);
