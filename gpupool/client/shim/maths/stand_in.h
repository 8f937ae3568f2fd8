// For the generated functions of a maths library's stand-in, and the expressions in their rows.
#pragma once
#include <string.h>

#include "exports.h"
#include "private_maths.h"

extern const Statuses statuses;
extern const StandIn stand_in;

#define noted gpupool_maths_note

#define WITH_OWN_VERSION(parts)                           \
  uint32_t version = gpupool_maths_version(THIS_LIBRARY); \
  const unsigned parts[] = {VERSION_PARTS(version)};      \
  if (version)

static inline uint64_t double_bits(double real) {
  uint64_t bits;
  return *(uint64_t *)memcpy(&bits, &real, sizeof bits);
}

static inline uint64_t float_bits(float real) {
  uint32_t bits;
  return *(uint32_t *)memcpy(&bits, &real, sizeof bits);
}

// A negative count is for the library to refuse, and one that is too large for the shim.
static inline uint32_t bounded(int64_t size) {
  return size < 0 ? 0 : size > MAX_MATHS_BYTES ? MAX_MATHS_BYTES + 1 : size;
}

int64_t sum_of(const int *numbers, int64_t count);
// Of a number of this cudaDataType; zero if no result can have the type.
int64_t data_size(int type);
