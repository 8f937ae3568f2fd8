// The integer instructions that C has no operator for.
#pragma once

#include "types.h"

INLINE s128 clamp(s128 value, s128 low, s128 high) { return value < low ? low : value > high ? high : value; }

INLINE u64 low_bits(u32 count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

INLINE u64 saturate(s128 value, u32 bits, bool is_signed) {
  s128 high = low_bits(bits - is_signed);
  return clamp(value, is_signed ? -high - 1 : 0, high);
}

// Widens the low `count` bits.
INLINE s64 extend(u64 value, u32 count, bool is_signed) {
  bool negative = is_signed && count && value >> (count - 1) & 1;
  return negative ? value | ~low_bits(count) : value & low_bits(count);
}

INLINE u64 keep_carry(u128 exact, u32 bits, bool *carry) {
  *carry = exact >> bits & 1;
  return exact;
}

INLINE u64 extract_field(u64 value, u32 start, u32 count, u32 bits, bool is_signed) {
  if (start >= bits) return is_signed && count && value >> (bits - 1) & 1 ? ~0ull : 0;
  return extend(value >> start, count < bits - start ? count : bits - start, is_signed);
}

INLINE u64 insert_field(u64 field, u64 value, u32 start, u32 count) {
  if (start >= 64) return value;
  u64 mask = low_bits(count) << start;
  return (value & ~mask) | (field << start & mask);
}

// The highest bit that differs from the sign, or how far it is from the top.
INLINE u32 top_bit(u64 value, u32 bits, bool is_signed, bool from_top) {
  if (is_signed && (s64)value < 0) value = ~value;
  if (!value) return ~0u;
  u32 position = 63 - __builtin_clzll(value);
  return from_top ? bits - 1 - position : position;
}

static inline u32 nth_set_bit(u32 mask, u32 base, s32 offset) {
  if (offset == 0) return base < 32 && mask >> base & 1 ? base : ~0u;
  s32 step = offset > 0 ? 1 : -1;
  for (u32 position = base; position < 32; position += step)
    if (mask >> position & 1 && (offset -= step) == 0) return position;
  return ~0u;
}

INLINE u64 reverse_bits(u64 value) {
  value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
  value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
  value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(value);
}

// Three bits of the selector pick one of eight bytes; the fourth asks for its sign in every bit.
INLINE u32 pick_byte(u64 bytes, u32 selector) {
  s8 byte = bytes >> 8 * (selector & 7);
  return (u8)(selector & 8 ? byte >> 7 : byte);
}

INLINE u32 permute_bytes(u32 low, u32 high, u32 selector) {
  u64 bytes = (u64)high << 32 | low;
  return pick_byte(bytes, selector) | pick_byte(bytes, selector >> 4) << 8 |
         pick_byte(bytes, selector >> 8) << 16 | pick_byte(bytes, selector >> 12) << 24;
}

INLINE u32 look_up_bits(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
#pragma GCC unroll 8
  for (u32 row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// `a` has `count` parts, and each meets one byte of `b`.
INLINE u32 dot_product(u32 a, bool a_signed, u32 b, bool b_signed, u32 count) {
  u32 sum = 0, bits = 32 / count;
  for (u32 part = 0; part < count; part++)
    sum += extend(a >> bits * part, bits, a_signed) * extend(b >> 8 * part, 8, b_signed);
  return sum;
}

// The distances between four pairs of bytes: each in its own byte, or added up.
INLINE u32 byte_differences(u32 a, bool a_signed, u32 b, bool b_signed, bool summed) {
  u32 result = 0;
  for (u32 shift = 0; shift < 32; shift += 8) {
    u32 distance = __builtin_llabs(extend(a >> shift, 8, a_signed) - extend(b >> shift, 8, b_signed));
    result += summed ? distance : (distance & 255) << shift;
  }
  return result;
}
