#include <string.h>

#include "entries.h"

typedef struct {
  int version, count;
  struct {
    uint16_t slot, name;
  } places[512];  // in order
} Layout;

#include "runtime_layouts.h"

// The unwinder's sorted index of functions, in the one encoding that linkers write.
typedef struct {
  uint8_t encoding[4];
  int32_t frames;
  uint32_t count;
  struct {
    int32_t start, frame;  // from the index itself
  } functions[];
} UnwindIndex;

static const UnwindIndex *unwind_index(const ObjectFile *file) {
  const UnwindIndex *index = file->unwind_index;
  if (file->unwind_index_size < sizeof *index || memcmp(index->encoding, "\x01\x1b\x03\x3b", 4)) return NULL;
  return index->count <= (file->unwind_index_size - sizeof *index) / sizeof *index->functions ? index : NULL;
}

// Whether a function starts at each of the layout's places, if its first entry point is function `at`.
static bool lay_over(const UnwindIndex *index, uint32_t at, const Layout *layout, Runtime *runtime) {
  int64_t base = index->functions[at].start - (int64_t)layout->places[0].slot * FUNCTION_ALIGNMENT;
  for (int i = 0; i < layout->count; i++) {
    int64_t start = base + layout->places[i].slot * FUNCTION_ALIGNMENT;
    while (at < index->count && index->functions[at].start < start) at++;
    if (at == index->count || index->functions[at].start != start) return false;
    size_t room = at + 1 < index->count ? index->functions[at + 1].start - start : FUNCTION_ALIGNMENT;
    runtime->entries[i] = (Entry){layout_names[layout->places[i].name], (uint8_t *)index + start, room};
  }
  runtime->version = layout->version;
  runtime->major = layout->version / 1000;
  runtime->count = layout->count;
  return true;
}

bool find_by_layout(const ObjectFile *file, Runtime *runtime) {
  const UnwindIndex *index = unwind_index(file);
  for (uint32_t at = 0; index && at < index->count; at++)
    for (const Layout *layout = layouts; layout < layouts + sizeof layouts / sizeof *layouts; layout++)
      if (lay_over(index, at, layout, runtime)) return true;
  return false;
}
