// Fetches the bytes of mirrored memory that kernels have changed.
#include <stdlib.h>

#include "mirror.h"

// Other threads may be writing to the bytes in between, so no store covers one of those.
static void merge_word(Range own, uint64_t address, uint64_t word, uint64_t difference) {
  bool all_differ = !((difference - 0x0101010101010101ULL) & ~difference & 0x8080808080808080ULL);
  if (all_differ && range_holds(own, address, sizeof word)) {
    *(volatile uint64_t *)address = word;
    return;
  }
  for (; difference; difference >>= 8, word >>= 8, address++)
    if ((uint8_t)difference && address - own.start < own.size) *(volatile uint8_t *)address = word;
}

// The executor can write to the program only inside a mirror that is open on it.
static bool merge_page(const Vgpu *vgpu, const MirrorPage *page) {
  Mirror *mirror = mirror_at_executor(page->address);
  if (!mirror || page->address % MIRROR_PAGE || !mirror->replicas[vgpu->number].is_open) return false;
  uint64_t offset = page->address - mirror->there.start;
  uint64_t *twin = (uint64_t *)(mirror->replicas[vgpu->number].twin + offset);
  for (size_t i = 0; i < MIRROR_WORDS; i++) {
    if (page->words[i] == twin[i]) continue;
    merge_word(mirror->bytes, mirror->pages.start + offset + i * sizeof *twin, page->words[i],
               page->words[i] ^ twin[i]);
    twin[i] = page->words[i];
  }
  return true;
}

static CUresult merge_pages(const Vgpu *vgpu, const MirrorPage *pages, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!merge_page(vgpu, &pages[i])) return CUDA_ERROR_UNKNOWN;
  return CUDA_SUCCESS;
}

static CUresult merge_harvest(const Vgpu *vgpu, const Harvest *harvest) {
  static MirrorPage *rest;
  if (harvest->count > MAX_HARVEST) return CUDA_ERROR_UNKNOWN;
  if (harvest->count <= PAGES_IN_A_REPLY) return merge_pages(vgpu, harvest->first, harvest->count);
  if (!rest && !(rest = malloc(MAX_HARVEST * sizeof *rest))) return CUDA_ERROR_OUT_OF_MEMORY;
  size_t count = harvest->count - PAGES_IN_A_REPLY;
  TRY(channel_fetch_changes(vgpu->channel, rest, count * sizeof *rest));
  return merge_pages(vgpu, harvest->first, PAGES_IN_A_REPLY) ?: merge_pages(vgpu, rest, count);
}

static bool has_replicas(const Vgpu *vgpu) {
  for (const Mirror *mirror = first_mirror; mirror; mirror = mirror->next)
    if (mirror->replicas[vgpu->number].is_open) return true;
  return false;
}

CUresult pull_changes(Vgpu *vgpu) {
  static Harvest harvest;
  Caller *caller = &vgpu->channel->caller;
  if (!has_replicas(vgpu)) return CUDA_SUCCESS;
  harvest.resume_at = 0;
  do {
    TRY(send_gpCollectChanges(caller, harvest.resume_at, &harvest));
    // The executor will not report these pages again.
    CUresult result = merge_harvest(vgpu, &harvest);
    if (result) return caller_fail(caller, result);
  } while (harvest.resume_at);
  return CUDA_SUCCESS;
}

CUresult mirrors_pull(Vgpu *vgpu) {
  if (!first_mirror) return CUDA_SUCCESS;
  ENTER(channel, vgpu);
  (void)channel;
  return WITH_MIRRORS_LOCKED(pull_changes(vgpu));
}
