// Finds the mirrored pages that kernels have changed, and writes the bytes that the program has changed.
#include "orders.h"

using Word = unsigned long long;

constexpr int WORDS_IN_A_LANE = MIRROR_WORDS / LANES;
constexpr unsigned ALL_LANES = ~0u;

// A page's hash is the sum of these, so that of a new page is zero.
static __device__ Word weigh(Word word, Word address) {
  Word x = word + address * 0x9e3779b97f4a7c15ULL;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
  x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9ULL;
  return word ? x ^ x >> 32 : 0;
}

static __device__ Word sum_of_lanes(Word part) {
  for (int distance = LANES / 2; distance; distance /= 2) part += __shfl_xor_sync(ALL_LANES, part, distance);
  return part;
}

static __device__ void miss(Tally *tally, Word address) {
  if (~address > *(volatile Word *)&tally->missed) atomicMax(&tally->missed, ~address);
}

// Other kernels may be writing, so the words that are sent are the very ones that were hashed.
extern "C" __global__ void collect(CollectOrder order) {
  Word page = (Word)blockIdx.x * PAGES_IN_A_BLOCK + threadIdx.x / LANES,
       address = order.start + page * MIRROR_PAGE;
  int lane = threadIdx.x % LANES;
  Tally *tally = (Tally *)order.tally;
  if (page >= order.pages) return;
  if (__any_sync(ALL_LANES, tally->count >= MAX_HARVEST)) return lane ? void() : miss(tally, address);

  Word words[WORDS_IN_A_LANE], part = 0, known = *(Word *)HASH_OF(address);
  for (int turn = 0; turn < WORDS_IN_A_LANE; turn++)
    words[turn] = ((volatile Word *)address)[turn * LANES + lane];
  for (int turn = 0; turn < WORDS_IN_A_LANE; turn++)
    part += weigh(words[turn], address + (turn * LANES + lane) * 8);
  if (!known && !__any_sync(ALL_LANES, part != 0)) return;
  Word hash = sum_of_lanes(part);
  if (hash == known) return;

  if (order.harvest) {
    Word slot = __shfl_sync(ALL_LANES, lane ? 0 : atomicAdd(&tally->count, 1), 0);
    if (slot >= MAX_HARVEST) return lane ? void() : miss(tally, address);
    MirrorPage *copy = (MirrorPage *)order.harvest + slot;
    for (int turn = 0; turn < WORDS_IN_A_LANE; turn++) copy->words[turn * LANES + lane] = words[turn];
    if (!lane) copy->address = address;
  }
  if (!lane) *(Word *)HASH_OF(address) = hash;
}

extern "C" __global__ void apply(ApplyOrder order) {
  Word index = (Word)blockIdx.x * PAGES_IN_A_BLOCK + threadIdx.x / LANES, part = 0;
  if (index >= order.count) return;
  const MirrorChange *change = (const MirrorChange *)order.changes + index;
  Word address = change->page.address;
  for (int at = threadIdx.x % LANES; at < MIRROR_WORDS; at += LANES) {
    Word word = change->page.words[at], target = address + at * 8;
    unsigned changed = change->changed[at];
    part += weigh(word, target);
    if (changed == 0xff) *(Word *)target = word;
    for (int byte = 0; changed != 0xff && changed >> byte; byte++)
      if (changed >> byte & 1) ((unsigned char *)target)[byte] = word >> 8 * byte;
  }
  Word hash = sum_of_lanes(part);
  if (threadIdx.x % LANES == 0) *(Word *)HASH_OF(address) = hash;
}
