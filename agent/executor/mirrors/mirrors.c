#include "mirrors.h"

#include <stdlib.h>
#include <unistd.h>

#include "driver.h"
#include "layout.h"
#include "ledger.h"
#include "memory.h"
#include "orders.h"
#include "process.h"

#define ADDRESS_SPACE (1ULL << 47)
// The addresses whose hashes fill one block of GPU memory.
#define SPAN (BLOCK_ALIGNMENT / 8 * MIRROR_PAGE)

typedef struct {
  Range range;
  bool on_host;  // its pages are this process's, pinned; otherwise they are a block's
} Mirror;

static Ranges mirrors;
static uint64_t held_on_host;
static bool has_hashes[ADDRESS_SPACE / SPAN];

bool mirrors_hold(uint64_t start, uint64_t size) { return ranges_holding(&mirrors, start, size); }

const Range *mirror_at(uint64_t address) { return ranges_at(&mirrors, address); }

bool mirror_is_on_host(uint64_t address) { return ((Mirror *)ranges_at(&mirrors, address))->on_host; }

void mirrors_each(RangeVisitor *visit, void *argument) { ranges_each(&mirrors, visit, argument); }

static Range hashes_of(uint64_t span) { return (Range){HASH_OF(span * SPAN), BLOCK_ALIGNMENT}; }

static CUresult add_hashes(Range range) {
  for (uint64_t span = range.start / SPAN; span * SPAN < range.start + range.size; span++) {
    if (has_hashes[span]) continue;
    TRY(memory_back_charged(hashes_of(span), NULL));
    has_hashes[span] = true;
  }
  TRY(driver.cuMemsetD8Async(HASH_OF(range.start), 0, range.size / MIRROR_PAGE * 8, gpu.own_stream));
  return driver.cuStreamSynchronize(gpu.own_stream);
}

static void drop_unused_hashes(Range range) {
  for (uint64_t span = range.start / SPAN; span * SPAN < range.start + range.size; span++) {
    if (!has_hashes[span] || ranges_overlap(&mirrors, (Range){span * SPAN, SPAN})) continue;
    driver.cuMemUnmap(hashes_of(span).start, BLOCK_ALIGNMENT);
    ledger_refund(BLOCK_ALIGNMENT);
    has_hashes[span] = false;
  }
}

static CUresult back_on_host(Range range) {
  // Pinned pages cannot be swapped out, and the node needs some for itself.
  if ((held_on_host + range.size) / MIRROR_PAGE > (uint64_t)sysconf(_SC_PHYS_PAGES) / 2)
    return CUDA_ERROR_OUT_OF_MEMORY;
  if (pinned_overlaps(range) || !layout_claim(range)) return CUDA_ERROR_ALREADY_MAPPED;
  CUresult result = driver.cuMemHostRegister_v2((void *)range.start, range.size, REGISTER_FOR_KERNELS_TOO);
  if (result)
    layout_release(range);
  else
    held_on_host += range.size;
  return result;
}

static void discard(Mirror *mirror) {
  ranges_remove(&mirrors, &mirror->range);
  drop_unused_hashes(mirror->range);
  if (mirror->on_host) {
    driver.cuMemHostUnregister((void *)mirror->range.start);
    layout_release(mirror->range);
    held_on_host -= mirror->range.size;
  }
  free(mirror);
}

CUresult serve_gpOpenMirror(uint64_t address, size_t size) {
  Range range = {address, size};
  if (!size || (address | size) % MIRROR_PAGE || !range_holds((Range){0, ADDRESS_SPACE}, address, size))
    return CUDA_ERROR_INVALID_VALUE;
  if (ranges_overlap(&mirrors, range)) return CUDA_ERROR_ALREADY_MAPPED;
  TRY(changes_start());
  bool on_host = !range_holds((Range){WINDOW_OF(options.window), WINDOW_SIZE}, address, size);
  if (on_host) TRY(back_on_host(range));
  Mirror *mirror = allocate(sizeof *mirror);
  *mirror = (Mirror){range, on_host};
  CUresult result = ranges_add(&mirrors, &mirror->range) ? add_hashes(range) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) discard(mirror);
  return result;
}

CUresult serve_gpCloseMirror(uint64_t address) {
  Mirror *mirror = ranges_at(&mirrors, address);
  if (!mirror) return CUDA_ERROR_INVALID_VALUE;
  discard(mirror);
  return CUDA_SUCCESS;
}
