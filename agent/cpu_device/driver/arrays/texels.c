#include "texels.h"

#include <math.h>
#include <string.h>

#include "half.h"
#include "services.h"

#define ALPHA 3

bool texture_gives_reals(const Texture *texture) {
  ChannelFormat format = texture->format;
  return format.kind == CHANNEL_FLOAT || format.channels ||
         (format.bytes < 4 && !(texture->sampling.flags & TEXTURE_READS_INTEGERS));
}

static float from_srgb(float value) {
  return value <= 0.04045f ? value / 12.92f : powf((value + 0.055f) / 1.055f, 2.4f);
}

static uint32_t convert(const Texture *texture, unsigned channel, uint32_t bits) {
  ChannelFormat format = texture->format;
  unsigned spare = 32 - format.bytes * 8;
  if (format.kind == CHANNEL_FLOAT) return spare ? f32_bits(widen_f16(bits)) : bits;
  if (format.kind == CHANNEL_SIGNED) bits = (int32_t)(bits << spare) >> spare;
  if (!texture_gives_reals(texture)) return bits;
  if (format.kind == CHANNEL_SIGNED) return f32_bits(fmaxf((float)(int32_t)bits / (INT32_MAX >> spare), -1));
  float fraction = (float)bits / (UINT32_MAX >> spare);
  bool is_srgb = texture->sampling.flags & TEXTURE_SRGB && format.bytes == 1 && channel != ALPHA;
  return f32_bits(is_srgb ? from_srgb(fraction) : fraction);
}

Texel texel_at(Thread *thread, const Texture *texture, const Image *image, const int64_t at[3]) {
  unsigned size = texture->format.bytes;
  const uint8_t *bytes =
      image->bytes + (at[2] * image->sides[1] + at[1]) * image->pitch + at[0] * size * texture->channels;
  if (texture->is_addressed)
    bytes = services.resolve(thread, (uintptr_t)bytes, size * texture->channels, ACCESS_READ);
  Texel texel = {0};
  for (unsigned channel = 0; channel < texture->channels; channel++) {
    uint32_t bits = 0;
    memcpy(&bits, bytes + channel * size, size);
    texel.bits[channel] = convert(texture, channel, bits);
  }
  return texel;
}

Texel texel_of_border(const Texture *texture) {
  Texel texel = {0};
  memcpy(&texel, texture->sampling.borderColor, texture->channels * sizeof(float));
  return texel;
}
