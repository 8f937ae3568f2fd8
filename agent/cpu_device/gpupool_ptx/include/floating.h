// Where PTX's f32 and f64 differ from C's.
#pragma once

#include "integer.h"
#include "types.h"

typedef enum { TO_NEAREST, DOWNWARD, UPWARD, TO_ZERO } Rounding;  // numbered as in the x86's MXCSR

INLINE void set_rounding(Rounding rounding) {
  const u32 all_exceptions_masked = 0x1f80;
  u32 control = all_exceptions_masked | rounding << 13;
  __asm__ volatile("ldmxcsr %0" : : "m"(control));
}

// Compilers know nothing of rounding modes. Pinning the inputs and the result of an operation keeps it
// between two calls of set_rounding, and keeps it from being folded.
#define PIN(variable) __asm__ volatile("" : "+m"(variable))

#define DEFINE_HELPERS(T, f, smallest_normal)                                        \
  INLINE T flush_##T(T x) {                                                          \
    return __builtin_fabs##f(x) < smallest_normal ? __builtin_copysign##f(0, x) : x; \
  }                                                                                  \
  INLINE T sat_##T(T x) { return x > 1 ? 1 : x > 0 ? x : 0; }                        \
  INLINE T relu_##T(T x) { return x <= 0 ? 0 : x; }                                  \
  /* A NaN loses to a number, and -0 is less than +0. */                             \
  INLINE T min_##T(T a, T b) {                                                       \
    return a == b ? as_##T(T##_bits(a) | T##_bits(b)) : a < b || b != b ? a : b;     \
  }                                                                                  \
  INLINE T max_##T(T a, T b) { return a == b ? as_##T(T##_bits(a) & T##_bits(b)) : a > b || b != b ? a : b; }

DEFINE_HELPERS(f32, f, 0x1p-126f)
DEFINE_HELPERS(f64, , 0x1p-1022)

// The NaN that a GPU makes is positive in f32, and the same as an x86's in f64.
INLINE f32 canonical_f32(f32 x) { return x == x ? x : as_f32(0x7fffffff); }
INLINE f64 canonical_f64(f64 x) { return x; }

// Converts a whole number, saturating.
INLINE u64 to_integer(f64 whole, u32 bits, bool is_signed, u64 for_nan) {
  u64 highest = low_bits(bits - is_signed);
  f64 limit = (f64)(highest / 2 + 1) * 2;
  if (whole != whole) return for_nan;
  if (whole >= limit) return highest;
  if (is_signed) return whole <= -limit ? ~highest : (u64)(s64)whole;
  return whole <= 0 ? 0 : (u64)whole;
}
