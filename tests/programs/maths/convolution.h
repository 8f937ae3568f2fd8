// One image, convolved on the host with 3 x 3 filters and a padding of 1.
#pragma once
#include "maths.h"

constexpr int CHANNELS = 4, SIDE = 8, SIZE = CHANNELS * SIDE * SIDE;
const Floats IMAGE = pattern(SIZE, 1), FILTERS = pattern(CHANNELS * CHANNELS * 9, 2);

inline Floats convolved() {
  Floats sums(SIZE);
  for (int i = 0; i < SIZE; i++)
    for (int tap = 0; tap < CHANNELS * 9; tap++) {
      int row = i / SIDE % SIDE + tap / 3 % 3 - 1, column = i % SIDE + tap % 3 - 1;
      if (row < 0 || row >= SIDE || column < 0 || column >= SIDE) continue;
      sums[i] +=
          IMAGE[(tap / 9 * SIDE + row) * SIDE + column] * FILTERS[i / (SIDE * SIDE) * CHANNELS * 9 + tap];
    }
  return sums;
}
