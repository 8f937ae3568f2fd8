// Sends the bytes of mirrored memory that the program has changed.
#include <string.h>

#include "mirror.h"
#include "private.h"
#include "tracking.h"

#define LOW_BITS 0x7f7f7f7f7f7f7f7fULL

static MirrorChange batch[MAX_CHANGES_IN_A_RECORD];
static size_t batched;

static CUresult send_batch(Channel *channel) {
  size_t size = batched * sizeof *batch;
  batched = 0;
  return size ? send_gpApplyChanges(&channel->caller, batch, size) : CUDA_SUCCESS;
}

static uint8_t nonzero_bytes(uint64_t word) {
  uint64_t tops = (word | ((word & LOW_BITS) + LOW_BITS)) & ~LOW_BITS;
  return (tops >> 7) * 0x0102040810204080ULL >> 56;
}

// A kernel can follow a pointer from this memory to more.
static CUresult mirror_what_it_points_to(const uint64_t *page) {
  for (size_t i = 0; page_locked_span.count && i < MIRROR_WORDS; i++) {
    Allocation target;
    if (address_points_to_host(page[i], &target) && !mirror_meant_by(target.range.start))
      TRY(mirror_create(target.range, target.type));
  }
  return CUDA_SUCCESS;
}

// Only the mirror's own bytes are read: its first and last pages may hold anything else.
static CUresult push_page(Channel *channel, Mirror *mirror, Replica *replica, uint64_t offset,
                          bool seeks_anyway) {
  uint64_t page = mirror->pages.start + offset, *twin = (uint64_t *)(replica->twin + offset);
  Range own = range_common(mirror->bytes, (Range){page, MIRROR_PAGE});
  if (!memcmp((char *)own.start, (char *)twin + (own.start - page), own.size))
    return seeks_anyway ? mirror_what_it_points_to(twin) : CUDA_SUCCESS;
  MirrorChange *change = &batch[batched++];
  change->page.address = mirror->there.start + offset;
  if (own.size < MIRROR_PAGE) memcpy(change->page.words, twin, MIRROR_PAGE);
  memcpy((char *)change->page.words + (own.start - page), (char *)own.start, own.size);
  for (size_t i = 0; i < MIRROR_WORDS; i++)
    change->changed[i] = nonzero_bytes(change->page.words[i] ^ twin[i]);
  memcpy(twin, change->page.words, MIRROR_PAGE);
  CUresult result = mirror_what_it_points_to(twin);
  return batched == MAX_CHANGES_IN_A_RECORD ? send_batch(channel) ?: result : result;
}

static void note_written(const Range *written, void *argument) {
  Mirror *mirror = argument;
  uint64_t first = (written->start - mirror->pages.start) / MIRROR_PAGE;
  for (Replica *replica = mirror->replicas; replica < mirror->replicas + MAX_VGPUS; replica++)
    for (uint64_t page = first; replica->is_open && page < first + written->size / MIRROR_PAGE; page++)
      replica->written[page / 64] |= 1ULL << page % 64;
}

static CUresult push_mirror(Channel *channel, Mirror *mirror, Replica *replica) {
  // A download that set out before this was mirrored lands in the program's copy alone.
  TRY(channel_await_downloads(channel, mirror->bytes));
  if (mirror->is_tracked) mirror->is_tracked = tracking_take_written(mirror->pages, note_written, mirror);
  uint64_t pages = mirror->pages.size / MIRROR_PAGE;
  // A pointer that was written again, unchanged, may now lead to a new allocation.
  uint64_t newest = page_locked_span.newest;
  bool seeks_anyway = mirror->is_tracked || replica->newest_sought != newest;
  replica->newest_sought = newest;
  for (uint64_t first = 0; first < pages; first += 64) {
    uint64_t *written = &replica->written[first / 64];
    if (!mirror->is_tracked) *written = ~0ULL;
    for (; *written; *written &= *written - 1) {
      uint64_t page = first + __builtin_ctzll(*written);
      if (page < pages) TRY(push_page(channel, mirror, replica, page * MIRROR_PAGE, seeks_anyway));
    }
  }
  return CUDA_SUCCESS;
}

static CUresult open_replica(Mirror *mirror, Vgpu *vgpu) {
  CUresult result = replica_prepare(mirror, vgpu, vgpu->channel);
  if (result == CUDA_ERROR_ALREADY_MAPPED)
    gpupool_complain(
        "GPU %d's executor uses the addresses of the registered memory at %#lx itself. "
        "That is down to chance: run the program again.",
        vgpu->number, mirror->bytes.start);
  if (!result) replica_open(mirror, vgpu);
  return result;
}

static CUresult push_all(Vgpu *vgpu, bool with_managed) {
  // Pushing one may find more, which join at the front.
  for (Mirror *done = NULL, *front; (front = first_mirror) != done; done = front) {
    for (Mirror *mirror = front; mirror != done; mirror = mirror->next) {
      Replica *replica = &mirror->replicas[vgpu->number];
      bool is_skipped = mirror->type == MEMORY_MANAGED && !with_managed;
      if (!replica_is_needed(mirror, vgpu->channel) || (is_skipped && !replica_is_in_window(mirror, vgpu)))
        continue;
      if (!replica->is_open) TRY(open_replica(mirror, vgpu));
      if (!is_skipped) TRY(push_mirror(vgpu->channel, mirror, replica));
    }
  }
  return CUDA_SUCCESS;
}

CUresult push_changes(Vgpu *vgpu, bool with_managed) {
  CUresult result = push_all(vgpu, with_managed);
  return send_batch(vgpu->channel) ?: result;  // the twins have these already
}

static CUresult push(Vgpu *vgpu, bool with_managed) {
  ENTER(channel, vgpu);
  (void)channel;
  return WITH_MIRRORS_LOCKED(push_changes(vgpu, with_managed));
}

CUresult mirrors_push(Vgpu *vgpu) { return first_mirror ? push(vgpu, true) : CUDA_SUCCESS; }

CUresult mirrors_push_mapped(Vgpu *vgpu) { return first_mirror ? push(vgpu, false) : CUDA_SUCCESS; }
