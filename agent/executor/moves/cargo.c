#include "cargo.h"

#include <stdlib.h>

#include "departure.h"
#include "dispatch.h"
#include "driver.h"
#include "process.h"

// Neither zero nor odd, so that no page has it.
#define NO_HASH ((Digest){{2, 0}})

Cargo *first_cargo;

// What the program's own allocator holds as free, in order. Only a list from the pause can be relied on.
static struct {
  Range *ranges;
  size_t count;
  uint64_t exact_at;  // the position of the calls pipe, or zero
} unused;

CUresult serve_gpNoteUnused(bool is_exact, const void *ranges, size_t size) {
  if (size % sizeof(Range)) return CUDA_ERROR_INVALID_VALUE;
  free(unused.ranges);
  unused.ranges = copy_of(ranges, size);
  unused.count = size / sizeof(Range);
  unused.exact_at = is_exact ? program.ring.pipes[PIPE_CALLS].position : 0;
  return CUDA_SUCCESS;
}

static bool is_unused(Range page) {
  const Range *range =
      unused.count ? bsearch(&page, unused.ranges, unused.count, sizeof page, range_compare) : NULL;
  return range && range_holds(*range, page.start, page.size);
}

// Virtual memory is known to the program by its view. With several, another may be in use.
static void mark_unused(const Object *seen_as, const Object *block, bool is_trusted) {
  Region *region = block->cargo->regions;
  bool may = is_trusted && block->children == (seen_as != block);
  for (uint64_t page = 0; page < pages_in(region->here); page++)
    region->pages[page].is_unused = may && is_unused(page_of(seen_as->range, page));
}

Region *cargo_add_region(Cargo *cargo, Range here, uint64_t there, bool is_new) {
  cargo->regions = grown(cargo->regions, cargo->region_count, sizeof(Region));
  Region *region = &cargo->regions[cargo->region_count++];
  *region = (Region){here, there, allocate(pages_in(here) * sizeof(Page)), .name = NULL};
  for (uint64_t page = 0; !is_new && page < pages_in(here); page++)
    region->pages[page] = (Page){.theirs = NO_HASH, .is_unsure = true};
  return region;
}

static void add(Cargo **end, Object *object) {
  Cargo *cargo = *end = object->cargo = allocate(sizeof *cargo);
  *cargo = (Cargo){object, object->id, .image = NULL};
  if (object->kind == KIND_MODULE)
    cargo->image = record_share(object->creation);
  else if (object->kind == KIND_BLOCK)
    cargo_add_region(cargo, object->range, object->range.start, true);
  else
    cargo_add_region(cargo, object->range, ALIAS_OF(object->id), false);
}

// Returns the end of the list.
static Cargo **drop_withdrawn(void) {
  Cargo **link = &first_cargo;
  for (Cargo *cargo; (cargo = *link);) {
    if (cargo->object) {
      link = &cargo->next;
      continue;
    }
    *link = cargo->next;
    for (size_t i = 0; i < cargo->region_count; i++)
      free(cargo->regions[i].pages), free(cargo->regions[i].name);
    for (size_t i = 0; i < cargo->heap_user_count; i++) free(cargo->heap_users[i]);
    record_release(cargo->image);
    free(cargo->regions);
    free(cargo->heap_users);
    free(cargo);
  }
  return link;
}

void cargo_update(bool is_last) {
  bool is_trusted = !is_last || unused.exact_at == program.ring.pipes[PIPE_CALLS].position;
  Cargo **end = drop_withdrawn();
  for (Object *object = journal.oldest; object; object = object->newer) {
    bool has_memory = object->kind == KIND_BLOCK || object->kind == KIND_MODULE || is_staging(object);
    if (has_memory && object->is_sent && !object->cargo) add(end, object), end = &(*end)->next;
    if (object->kind == KIND_BLOCK) mark_unused(object, object, is_trusted);
    if (object->kind == KIND_MAPPING) mark_unused(object, object->parent, is_trusted);
  }
}

void cargo_withdraw(Object *object) {
  if (!object->cargo) return;
  pthread_mutex_lock(&reading_lock);
  object->cargo->object = NULL;
  pthread_mutex_unlock(&reading_lock);
  object->cargo = NULL;
}

void cargo_clear(void) {
  for (Object *object = journal.oldest; object; object = object->newer) cargo_withdraw(object);
  drop_withdrawn();
  unused.count = 0;
}

// For tests in which both ends are one card, so that nothing can pass for having been carried.
CUresult serve_gpScrub(void) {
  for (Object *block = journal.oldest; block; block = block->newer)
    if (block->kind == KIND_BLOCK)
      TRY(driver.cuMemsetD8Async(block->range.start, 0xa5, block->range.size, NULL));
  return driver.cuCtxSynchronize();
}
