// Seeded choices. Draw once in a statement, since C++ leaves the order of arguments open.
#pragma once
#include <cstddef>

using Word = unsigned long long;

__host__ __device__ inline Word scramble(Word x) {
  x = (x + 1) * 0x9e3779b97f4a7c15ULL;
  x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9ULL;
  return x ^ x >> 32;
}

struct Dice {
  Word state;

  Word word() { return scramble(state++); }
  size_t below(size_t limit) { return word() % limit; }
  bool one_in(size_t n) { return below(n) == 0; }

  // In words. Copies take other paths above 32 KiB and above 2 MiB, so some lie just around those.
  size_t size() {
    constexpr size_t KIB = 1024 / sizeof(Word), MIB = 1024 * KIB;
    size_t kind = below(16);
    if (kind < 4) return 1 + below(64);
    if (kind < 7) return 1 + below(32 * KIB);
    if (kind < 9) return 32 * KIB - 2 + below(5);
    if (kind < 13) return 1 + below(512 * KIB);
    if (kind < 14) return 2 * MIB - 2 + below(5);
    return 1 + below(5 * MIB);
  }
};
