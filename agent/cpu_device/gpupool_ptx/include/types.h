// PTX's types. Untyped and half-precision values are kept as unsigned integers.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

// For helpers whose sizes and modes are constants at each use, and fold away.
#define INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define REINTERPRET(From, To, value) \
  ((union {                          \
     From from;                      \
     To to;                          \
   }){value}                         \
       .to)
INLINE f32 as_f32(u32 bits) { return REINTERPRET(u32, f32, bits); }
INLINE f64 as_f64(u64 bits) { return REINTERPRET(u64, f64, bits); }
INLINE u32 f32_bits(f32 value) { return REINTERPRET(f32, u32, value); }
INLINE u64 f64_bits(f64 value) { return REINTERPRET(f64, u64, value); }
