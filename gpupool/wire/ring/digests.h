// A quick hash of 128 bits, for telling one user's own things apart. It does not withstand an adversary.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  uint64_t halves[2];
} Digest;

static inline uint64_t folded_product(uint64_t a, uint64_t b) {
  __uint128_t product = (__uint128_t)a * b;
  return product ^ product >> 64;
}

// Two Feistel rounds, so that no word can wipe out what came before it.
static inline void digest_add(Digest *digest, uint64_t word) {
  uint64_t left = digest->halves[0] ^ word;
  uint64_t right = digest->halves[1] ^ folded_product(left ^ 0x243f6a8885a308d3, 0x9e3779b97f4a7c15);
  *digest = (Digest){{left ^ folded_product(right ^ 0x13198a2e03707344, 0xb7e151628aed2a6b), right}};
}

static inline void digest_add_digest(Digest *digest, Digest other) {
  digest_add(digest, other.halves[0]);
  digest_add(digest, other.halves[1]);
}

static inline void digest_add_bytes(Digest *digest, const void *bytes, size_t size) {
  uint64_t word;
  size_t whole = size - size % sizeof word;
  for (size_t at = 0; at < whole; at += sizeof word) {
    memcpy(&word, (const char *)bytes + at, sizeof word);
    digest_add(digest, word);
  }
  word = 0;
  memcpy(&word, (const char *)bytes + whole, size - whole);
  digest_add(digest, word);
  digest_add(digest, size);
}

static inline Digest digest_of(const void *bytes, size_t size) {
  Digest digest = {0};
  digest_add_bytes(&digest, bytes, size);
  return digest;
}

static inline bool digests_equal(Digest a, Digest b) { return !memcmp(&a, &b, sizeof a); }
