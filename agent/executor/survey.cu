// One pass over a block of GPU memory: digests it, and looks for pointers into given ranges.
#include "survey_layout.h"

using Word = unsigned long long;

// Unused. The driver keeps small variables together, in blocks that it takes when the first are loaded. With
// these as the first, the blocks' places do not depend on what the program does before it loads a module.
__device__ char first_global;
__constant__ char first_constant;

static __device__ Word scramble(Word x) {
  x = (x ^ x >> 32) * 0x9e3779b97f4a7c15ULL;
  x = (x ^ x >> 29) * 0xd6e8feb86659fd93ULL;
  return x ^ x >> 32;
}

// `ranges` holds a start and a size for each, in order. A pointer just past an end counts.
static __device__ bool points_into(Word word, const Word *ranges, Word count) {
  Word low = 0;
  for (Word high = count; high - low > 1;) {
    Word middle = (low + high) / 2;
    if (ranges[2 * middle] <= word)
      low = middle;
    else
      high = middle;
  }
  return word - ranges[2 * low] <= ranges[2 * low + 1];
}

extern "C" __global__ void survey(SurveyOrder order) {
  if (!order.start) return;
  const Word *words = (const Word *)order.start + (Word)blockIdx.x * SURVEY_THREADS * SURVEY_WORDS_PER_THREAD;
  SurveyFindings *findings = (SurveyFindings *)order.findings;
  Word first = 0, second = 0;
  for (int turn = 0; turn < SURVEY_WORDS_PER_THREAD; turn++) {
    const Word *at = words + turn * SURVEY_THREADS + threadIdx.x;
    Word word = *at, place = scramble((Word)at + order.key[0]);
    first += scramble(word ^ place);
    second += scramble((word + order.key[1]) ^ (place << 31 | place >> 33));
    if (word >= order.lowest && word <= order.highest &&
        points_into(word, (const Word *)order.ranges, order.range_count))
      findings->stray_pointer = word;
  }
  atomicAdd(&findings->sums[threadIdx.x][0], first);
  atomicAdd(&findings->sums[threadIdx.x][1], second);
}
