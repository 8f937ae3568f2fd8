// One pass over pieces of GPU memory: hashes each, and looks for pointers into given targets.
#include "survey_layout.h"

using Word = unsigned long long;

#define ALL_LANES 0xffffffff
#define WORDS_AT_ONCE 4

// Unused. The driver keeps small variables together, in blocks that it takes when the first are loaded. With
// these as the first, the blocks' places do not depend on what the program does before it loads a module.
__device__ char first_global;
__constant__ char first_constant;

struct Range {
  Word start, size;
};

static __device__ Word scramble(Word x) {
  x = (x ^ x >> 32) * 0x9e3779b97f4a7c15ULL;
  x = (x ^ x >> 29) * 0xd6e8feb86659fd93ULL;
  return x ^ x >> 32;
}

// Returns the addresses about this one that can tell nothing new, since the targets are slow to reach.
static __device__ __noinline__ Range note_hits(Word word, const Range *targets, Word count, SurveyHit *hits) {
  Word low = 0;
  for (Word high = count; high - low > 1;) {
    Word middle = (low + high) / 2;
    if (targets[middle].start <= word)
      low = middle;
    else
      high = middle;
  }
  Range target = targets[low];
  Word offset = word - target.start;
  if (offset > target.size) return {target.start + target.size + 1, offset - target.size};
  (offset < target.size ? hits[low].inside : hits[low].at_end) = 1;
  if (!offset && low && targets[low - 1].start + targets[low - 1].size == word) hits[low - 1].at_end = 1;
  return offset && offset < target.size ? Range{target.start + 1, target.size - 1} : Range{word, 1};
}

// Variables have any size and alignment. Past the end are zeros.
static __device__ __noinline__ Word ragged_word(Word start, Word size, Word index) {
  if (start % 8 == 0 && index * 8 + 8 <= size) return ((const Word *)start)[index];
  Word word = 0;
#pragma unroll 1
  for (Word at = index * 8; at < size && at < index * 8 + 8; at++)
    word |= (Word)((const unsigned char *)start)[at] << at % 8 * 8;
  return word;
}

// A hash is zero if the piece is all zeros, and otherwise odd.
extern "C" __global__ void survey(SurveyOrder order) {
  Word number = (Word)blockIdx.x * PIECES_IN_A_BLOCK + threadIdx.x / SURVEY_LANES;
  if (number >= order.piece_count) return;
  Range piece = ((const Range *)order.pieces)[number], seen = {0, 0};
  Word lane = threadIdx.x % SURVEY_LANES, first = 0, second = 0, any = 0;
  for (Word base = 0; base * 8 < piece.size; base += WORDS_AT_ONCE * SURVEY_LANES) {
    Word words[WORDS_AT_ONCE];
    if (piece.start % 8 == 0 && (base + WORDS_AT_ONCE * SURVEY_LANES) * 8 <= piece.size) {
#pragma unroll
      for (int turn = 0; turn < WORDS_AT_ONCE; turn++)
        words[turn] = ((const Word *)piece.start)[base + turn * SURVEY_LANES + lane];
    } else {
#pragma unroll
      for (int turn = 0; turn < WORDS_AT_ONCE; turn++)
        words[turn] = ragged_word(piece.start, piece.size, base + turn * SURVEY_LANES + lane);
    }
#pragma unroll
    for (int turn = 0; turn < WORDS_AT_ONCE; turn++) {
      Word word = words[turn], place = scramble(base + turn * SURVEY_LANES + lane + order.key[0]);
      any |= word;
      first += scramble(word ^ place);
      second += scramble((word + order.key[1]) ^ (place << 31 | place >> 33));
      if (word >= order.lowest && word <= order.highest && word - seen.start >= seen.size)
        seen = note_hits(word, (const Range *)order.targets, order.target_count, (SurveyHit *)order.hits);
    }
  }
#pragma unroll 1
  for (int distance = SURVEY_LANES / 2; distance; distance /= 2) {
    first += __shfl_xor_sync(ALL_LANES, first, distance);
    second += __shfl_xor_sync(ALL_LANES, second, distance);
  }
  bool has_content = __any_sync(ALL_LANES, any != 0);
  if (lane < 2) ((Word *)order.hashes)[2 * number + lane] = !has_content ? 0 : lane ? second : first | 1;
}
