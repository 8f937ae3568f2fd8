// f16 and bf16. Both have a sign, then an exponent, then `fraction` bits, in 16 bits.
#pragma once

#include "floating.h"
#include "types.h"

enum { HALF_SIGN = 0x8000, HALF_NAN = 0x7fff };

INLINE f64 power_of_two(s32 exponent) { return as_f64((u64)(1023 + exponent) << 52); }

INLINE u32 half_infinity(s32 fraction) { return HALF_NAN >> fraction << fraction; }

INLINE s32 half_bias(s32 fraction) { return HALF_NAN >> (fraction + 1); }

INLINE f64 widen(u16 half, s32 fraction) {
  u32 magnitude = half & ~HALF_SIGN, exponent = magnitude >> fraction;
  u32 digits = magnitude & low_bits(fraction);
  f64 value;
  if (magnitude >= half_infinity(fraction))
    value = digits ? __builtin_nan("") : __builtin_inf();
  else if (exponent == 0)
    value = digits * power_of_two(1 - half_bias(fraction) - fraction);
  else
    value = (digits | 1 << fraction) * power_of_two(exponent - half_bias(fraction) - fraction);
  return half & HALF_SIGN ? -value : value;
}

INLINE u16 narrow(f64 value, s32 fraction, Rounding rounding) {
  if (value != value) return HALF_NAN;
  u32 sign = f64_bits(value) >> 48 & HALF_SIGN, infinity = half_infinity(fraction);
  if (__builtin_isinf(value)) return sign | infinity;
  bool outward = rounding == (sign ? DOWNWARD : UPWARD);
  s32 lowest = 1 - half_bias(fraction), exponent = (s32)(f64_bits(value) >> 52 & 0x7ff) - 1023;
  if (exponent < lowest) exponent = lowest;
  // In units of the result's last place. Rounding up may carry into the exponent, as it should.
  f64 units = __builtin_fabs(value) * power_of_two(fraction - exponent);
  u32 digits = rounding == TO_NEAREST ? __builtin_rint(units) : outward ? __builtin_ceil(units) : units;
  u32 magnitude = ((exponent - lowest) << fraction) + digits;
  if (magnitude >= infinity) magnitude = rounding == TO_NEAREST || outward ? infinity : infinity - 1;
  return sign | magnitude;
}

#define DEFINE_HALF(T, fraction)                                                                   \
  static inline f64 widen_##T(u16 half) { return widen(half, fraction); }                          \
  static inline u16 narrow_##T(f64 value, Rounding mode) { return narrow(value, fraction, mode); } \
  INLINE u16 flush_##T(u16 half) { return half & half_infinity(fraction) ? half : half & HALF_SIGN; }

DEFINE_HALF(f16, 10)
DEFINE_HALF(bf16, 7)

// Rounding twice can go wrong at a tie. It cannot if an inexact first result is made odd.
static inline f64 sum_to_odd(f64 a, f64 b) {
  f64 sum = a + b, b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
  if (error == 0 || !__builtin_isfinite(sum) || f64_bits(sum) & 1) return sum;
  return as_f64(f64_bits(sum) + ((error > 0) == (sum > 0) ? 1 : -1));
}

static inline f64 integer_to_odd(s128 value) {
  const u32 spare = 11;  // the bits of a 64-bit integer that an f64 may have no room for
  u64 magnitude = value < 0 ? -value : value;
  if (magnitude >> (64 - spare) && magnitude & low_bits(spare))
    magnitude = (magnitude & ~low_bits(spare)) | 1 << spare;
  return value < 0 ? -(f64)magnitude : (f64)magnitude;
}
