// Each gives the same result in whatever order its threads run.
#pragma once
#include "dice.h"

constexpr int MAX_THREADS = 8, TALLIES = 64, BLOCKS = 2, BLOCK_SIZE = 32;

// A row for each of the program's threads.
__device__ Word tallies[MAX_THREADS][TALLIES] = {{1, 2, 3}, {4, 5, 6}};

#define FOR_EACH_WORD(i, count) \
  for (size_t i = blockIdx.x * BLOCK_SIZE + threadIdx.x; i < (count); i += BLOCKS * BLOCK_SIZE)

// Running it twice, or not at all, shows.
__global__ void stir(Word *words, size_t count, Word salt) {
  FOR_EACH_WORD(i, count) words[i] = words[i] * 3 + salt + i;
}

// Finds both buffers through pointers in device memory.
__global__ void add_through(Word *const *to, size_t to_offset, Word *const *from, size_t from_offset,
                            size_t count) {
  FOR_EACH_WORD(i, count)(*to)[to_offset + i] += (*from)[from_offset + i] ^ i;
}

__global__ void store_pointer(Word **place, Word *pointer) { *place = pointer; }

__global__ void tally(int row, const Word *words, size_t count) {
  Word sum = 0;
  FOR_EACH_WORD(i, count) sum += scramble(words[i] + i);
  atomicAdd(&tallies[row][threadIdx.x + blockIdx.x * BLOCK_SIZE], sum);
}
