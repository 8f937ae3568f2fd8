// The list of mirrors, and their replicas' lives.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/session.h"
#include "core/space.h"
#include "mirror.h"
#include "private.h"
#include "tracking.h"

Mirror *_Atomic first_mirror;
pthread_mutex_t mirrors_lock = PTHREAD_MUTEX_INITIALIZER;

static Ranges by_bytes, by_there;
static Space aliases;
static bool has_unseen_writers;  // pinned memory may get its mirror only later

Mirror *mirror_at(uint64_t address) { return ranges_at(&by_bytes, address); }

Mirror *mirror_at_executor(uint64_t address) {
  char *there = ranges_at(&by_there, address);
  return there ? (Mirror *)(there - offsetof(Mirror, there)) : NULL;
}

Mirror *mirror_meant_by(uint64_t address) {
  return mirror_at(address) ?: address - ARENA < ARENA_SIZE ? mirror_at_executor(address) : NULL;
}

static bool is_aliased(const Mirror *mirror) {
  return mirror->there.size && mirror->there.start != mirror->pages.start;
}

static Range bytes_there(const Mirror *mirror) {
  return (Range){mirror->there.start + mirror->bytes.start % MIRROR_PAGE, mirror->bytes.size};
}

// Other processes and devices can write to registered memory unseen, as a local GPU can to pinned memory.
static bool can_be_tracked(MemoryType type) {
  return type == MEMORY_MANAGED || (type == MEMORY_PINNED && session.vgpu_count == 1 && !has_unseen_writers);
}

CUresult mirror_create(Range bytes, MemoryType type) {
  Mirror *mirror = calloc(1, sizeof *mirror);
  if (!mirror) return CUDA_ERROR_OUT_OF_MEMORY;
  uint64_t start = bytes.start - bytes.start % MIRROR_PAGE;
  Range pages = {start, round_up(bytes.start + bytes.size, MIRROR_PAGE) - start};
  *mirror = (Mirror){.bytes = bytes, .pages = pages, .type = type, .next = first_mirror};
  if (!ranges_add(&by_bytes, &mirror->bytes)) {
    free(mirror);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  mirror->is_tracked = can_be_tracked(type) && tracking_watch(pages);
  first_mirror = mirror;
  return CUDA_SUCCESS;
}

bool replica_is_needed(const Mirror *mirror, const Channel *channel) {
  return !mirror->is_retired && !(mirror->type == MEMORY_PINNED && channel->facts.shares_pinned_memory);
}

bool replica_is_in_window(const Mirror *mirror, const Vgpu *vgpu) {
  return mirror->pages.start - WINDOW_OF(vgpu->number) < WINDOW_SIZE;
}

static CUresult open_at(Mirror *mirror, Channel *channel, uint64_t start) {
  mirror->there = (Range){start, mirror->pages.size};
  CUresult result = ranges_add(&by_there, &mirror->there)
                        ? send_gpOpenMirror(&channel->caller, start, mirror->there.size)
                        : CUDA_ERROR_ALREADY_MAPPED;
  if (result) {
    ranges_remove(&by_there, &mirror->there);
    mirror->there = (Range){0};
  }
  return result;
}

// Kernels find it at the program's own address, unless the executor or another mirror has that page.
static CUresult settle_address(Mirror *mirror, Channel *channel) {
  static bool has_aliases;
  Allocation registered;
  CUresult result = open_at(mirror, channel, mirror->pages.start);
  if (result != CUDA_ERROR_ALREADY_MAPPED || mirror->type != MEMORY_REGISTERED) return result;
  TRY(address_find(mirror->bytes.start, 1, &registered));
  if (!has_aliases) space_give(&aliases, (Range){ARENA + PINNED_SIZE, ARENA_SIZE - PINNED_SIZE});
  has_aliases = true;
  uint64_t alias = space_take(&aliases, mirror->pages.size);
  TRY(alias ? open_at(mirror, channel, alias) : CUDA_ERROR_OUT_OF_MEMORY);
  registered.range = bytes_there(mirror);
  return address_add(registered);
}

static size_t bitmap_size(const Mirror *mirror) { return round_up(mirror->pages.size / MIRROR_PAGE, 64) / 8; }

CUresult replica_prepare(Mirror *mirror, Vgpu *vgpu, Channel *channel) {
  Replica *replica = &mirror->replicas[vgpu->number];
  if (!replica->twin) {
    void *twin = mmap(NULL, mirror->pages.size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (twin == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    replica->twin = twin;
  }
  if (!replica->written && !(replica->written = calloc(1, bitmap_size(mirror))))
    return CUDA_ERROR_OUT_OF_MEMORY;
  if (!mirror->there.size) return settle_address(mirror, channel);
  return send_gpOpenMirror(&channel->caller, mirror->there.start, mirror->there.size);
}

void replica_open(Mirror *mirror, Vgpu *vgpu) {
  Replica *replica = &mirror->replicas[vgpu->number];
  madvise(replica->twin, mirror->pages.size, MADV_DONTNEED);
  // Managed memory is new when its own vGPU opens it.
  memset(replica->written, replica_is_in_window(mirror, vgpu) ? 0 : 0xff, bitmap_size(mirror));
  replica->is_open = true;
}

void replica_forget(Mirror *mirror, Vgpu *vgpu) {
  Replica *replica = &mirror->replicas[vgpu->number];
  if (replica->twin) munmap(replica->twin, mirror->pages.size);
  free(replica->written);
  *replica = (Replica){0};
}

static CUresult add(Vgpu *vgpu, Range bytes, MemoryType type) {
  if (!mirror_at(bytes.start)) TRY(mirror_create(bytes, type));
  return push_changes(vgpu, false);
}

CUresult mirrors_add(Vgpu *vgpu, Range bytes, MemoryType type) {
  ENTER(channel, vgpu);
  (void)channel;
  return WITH_MIRRORS_LOCKED(add(vgpu, bytes, type));
}

static CUresult close_replica(Mirror *mirror, Vgpu *vgpu) {
  ENTER(channel, vgpu);
  pthread_mutex_lock(&mirrors_lock);
  if (mirror->replicas[vgpu->number].is_open) send_gpCloseMirror(&channel->caller, mirror->there.start);
  replica_forget(mirror, vgpu);
  pthread_mutex_unlock(&mirrors_lock);
  return CUDA_SUCCESS;
}

static void destroy(Mirror *mirror) {
  if (first_mirror == mirror) first_mirror = mirror->next;
  for (Mirror *other = first_mirror; other; other = other->next)
    if (other->next == mirror) other->next = mirror->next;
  ranges_remove(&by_bytes, &mirror->bytes);
  ranges_remove(&by_there, &mirror->there);
  if (is_aliased(mirror)) {
    address_remove(bytes_there(mirror).start, MEMORY_REGISTERED, &(Allocation){0});
    space_give(&aliases, mirror->there);
  }
  free(mirror);
}

void mirrors_remove(uint64_t start) {
  if (!first_mirror) return;
  pthread_mutex_lock(&mirrors_lock);
  Mirror *mirror = mirror_at(start);
  if (mirror) mirror->is_retired = true;
  pthread_mutex_unlock(&mirrors_lock);
  if (!mirror) return;
  for (int number = 0; number < session.vgpu_count; number++)
    if (mirror->replicas[number].twin) close_replica(mirror, vgpu_numbered(number));
  pthread_mutex_lock(&mirrors_lock);
  destroy(mirror);
  pthread_mutex_unlock(&mirrors_lock);
}

bool mirrors_has(uint64_t address) {
  if (!first_mirror) return false;
  pthread_mutex_lock(&mirrors_lock);
  bool has = mirror_meant_by(address);
  pthread_mutex_unlock(&mirrors_lock);
  return has;
}

void mirrors_note_address_given(uint64_t address) {
  pthread_mutex_lock(&mirrors_lock);
  Mirror *mirror = mirror_at(address);
  if (mirror) mirror->address_was_given = true;
  pthread_mutex_unlock(&mirrors_lock);
}

bool mirrors_address_was_given(uint64_t address) {
  pthread_mutex_lock(&mirrors_lock);
  const Mirror *mirror = mirror_at(address);
  bool was_given = mirror && mirror->address_was_given;
  pthread_mutex_unlock(&mirrors_lock);
  return was_given;
}

void mirrors_note_unseen_writers(uint64_t address) {
  pthread_mutex_lock(&mirrors_lock);
  Mirror *mirror = mirror_at(address);
  if (mirror) mirror->is_tracked = false;
  has_unseen_writers |= !mirror;
  pthread_mutex_unlock(&mirrors_lock);
}

bool mirrors_locate(Vgpu *vgpu, uint64_t address, CUdeviceptr *there) {
  if (!first_mirror) return false;
  pthread_mutex_lock(&mirrors_lock);
  Mirror *mirror = mirror_meant_by(address);
  bool is_open = mirror && mirror->replicas[vgpu->number].is_open;
  if (is_open) *there = mirror_at(address) ? mirror->there.start + (address - mirror->pages.start) : address;
  pthread_mutex_unlock(&mirrors_lock);
  return is_open;
}
