// What the mirrors' kernels and their host code agree on.
#pragma once
#include "../../../gpupool/wire/ring/records/mirrors.h"

// A warp takes a page.
#define LANES 32
#define PAGES_IN_A_BLOCK 4

// One word for each page of the address space: the hash of that page as the program last knew it.
#define HASHES 0x410000000000ULL
#define HASH_OF(address) (HASHES + (address) / MIRROR_PAGE * 8)

typedef struct {
  unsigned long long count;
  unsigned long long missed;  // the complement of the lowest address that found no room, or zero
} Tally;

typedef struct {
  unsigned long long start, pages;
  unsigned long long tally, harvest;  // with no harvest, the hashes are just brought up to date
} CollectOrder;

typedef struct {
  unsigned long long changes, count;
} ApplyOrder;
