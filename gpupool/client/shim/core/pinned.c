#include "pinned.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mirrors/mirrors.h"
#include "space.h"

#define PAGE 4096

static int arena = -1;
static Space space;
static Vgpu *adopted[MAX_VGPUS];
static int adopted_count;
// Turns at all of this, which never wait at a gate. They come in order: each lasts a round trip, so
// with a plain mutex busy threads could keep a move out for ever.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static uint64_t turns_given, turn;

bool pinned_start(void) {
  space_give(&space, (Range){ARENA, PINNED_SIZE});
  arena = memfd_create("gpupool-pinned", MFD_CLOEXEC);
  return arena >= 0;
}

int pinned_arena(void) { return arena; }

void pinned_freeze(void) {
  pthread_mutex_lock(&lock);
  for (uint64_t mine = turns_given++; mine != turn;) pthread_cond_wait(&turn_ended, &lock);
  pthread_mutex_unlock(&lock);
}

void pinned_thaw(void) {
  pthread_mutex_lock(&lock);
  turn++;
  pthread_cond_broadcast(&turn_ended);
  pthread_mutex_unlock(&lock);
}

static Range pages_of(Range range) { return (Range){range.start, round_up(range.size, PAGE)}; }

// With a gap after it, so that a pointer just past its end is not the start of another.
static Range claim_of(Range range) { return (Range){range.start, round_up(range.size + 1, PAGE)}; }

static CUresult share(Channel *channel, Range pages) {
  return channel->facts.shares_pinned_memory ? send_gpPin(&channel->caller, pages.start, pages.size)
                                             : CUDA_SUCCESS;
}

static bool is_among(const Allocation *allocation, PinnedShare share) {
  const Allocation *found =
      share.count ? bsearch(allocation, share.all, share.count, sizeof *found, range_compare) : NULL;
  return found && found->number == allocation->number;
}

CUresult pinned_share(Channel *channel, PinnedShare *shared) {
  if (!channel->facts.shares_pinned_memory) return CUDA_SUCCESS;
  size_t count;
  PinnedShare now = {address_list(&count), 0};
  CUresult result = now.all ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  for (size_t i = 0; i < count; i++)
    if (now.all[i].type == MEMORY_PINNED) now.all[now.count++] = now.all[i];
  for (size_t i = 0; i < shared->count && !result; i++)
    if (!is_among(&shared->all[i], now)) result = send_gpUnpin(&channel->caller, shared->all[i].range.start);
  for (size_t i = 0; i < now.count && !result; i++)
    if (!is_among(&now.all[i], *shared)) result = share(channel, pages_of(now.all[i].range));
  free(shared->all);
  *shared = now;
  return result;
}

CUresult pinned_adopt(Vgpu *vgpu) {
  PinnedShare shared = {0};
  pinned_freeze();
  CUresult result = pinned_share(vgpu->channel, &shared);
  free(shared.all);
  if (!result) adopted[adopted_count++] = vgpu;
  pinned_thaw();
  return result;
}

// A move has the turn while it replaces a channel, so channels can be used here without their gates.
static void discard(Range range) {
  Range pages = pages_of(range);
  for (int i = 0; i < adopted_count; i++)
    if (adopted[i]->channel->facts.shares_pinned_memory)
      send_gpUnpin(&adopted[i]->channel->caller, pages.start);
  space_keep_free(pages);
  fallocate(arena, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, pages.start - ARENA, pages.size);
  space_give(&space, claim_of(range));
}

static CUresult provide(Range pages) {
  off_t offset = pages.start - ARENA;
  int flags = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
  if (TEMP_FAILURE_RETRY(fallocate(arena, 0, offset, pages.size)) ||
      mmap((void *)pages.start, pages.size, PROT_READ | PROT_WRITE, flags, arena, offset) == MAP_FAILED)
    return CUDA_ERROR_OUT_OF_MEMORY;
  for (int i = 0; i < adopted_count; i++) {
    // One vGPU's fault is no reason to deny the others.
    CUresult result = share(adopted[i]->channel, pages);
    if (result && !adopted[i]->channel->caller.failure) return result;
  }
  return CUDA_SUCCESS;
}

CUresult pinned_allocate(Context *context, size_t size, unsigned flags, void **address) {
  TRY(vgpu_failure(context->vgpu));
  if (size / PAGE >= (size_t)sysconf(_SC_PHYS_PAGES)) return CUDA_ERROR_OUT_OF_MEMORY;
  pinned_freeze();
  Range range = {space_take(&space, claim_of((Range){0, size}).size), size};
  CUresult result = range.start ? provide(pages_of(range)) : CUDA_ERROR_OUT_OF_MEMORY;
  if (!result) result = address_add((Allocation){range, MEMORY_PINNED, context, .flags = flags});
  if (!result)
    *address = (void *)range.start;
  else if (range.start)
    discard(range);
  pinned_thaw();
  return result;
}

CUresult pinned_free(void *address) {
  Allocation freed;
  TRY(address_remove((uint64_t)address, MEMORY_PINNED, &freed));
  mirrors_remove(freed.range.start);
  pinned_freeze();
  discard(freed.range);
  pinned_thaw();
  return CUDA_SUCCESS;
}
