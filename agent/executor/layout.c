#include "layout.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "process.h"

#define USUAL_STACK (8 << 20)
// Below where Linux puts libraries, and above where it puts programs.
#define CEILING_OF(vgpu) (0x6e0000000000 - (vgpu) * (256ULL << 30))

static Ranges vacant;

void layout_note_vacant(Range range) {
  Range *kept = allocate(sizeof *kept);
  *kept = range;
  ranges_add(&vacant, kept);
}

void layout_restart_if_unusual(char **arguments) {
  struct rlimit stack;
  if (getrlimit(RLIMIT_STACK, &stack) || stack.rlim_cur == USUAL_STACK) return;
  stack.rlim_cur = USUAL_STACK;
  if (setrlimit(RLIMIT_STACK, &stack) == 0) execv(arguments[0], arguments);
}

// mmap takes the highest gap that fits, so once all above the ceiling is filled, chance plays no more part.
void layout_fix(void) {
  for (uint64_t size = 1ULL << 44; size >= 4096;) {
    void *filler = mmap(NULL, size, PROT_NONE, UNBACKED, -1, 0);
    if (filler != MAP_FAILED && (uint64_t)filler >= CEILING_OF(options.window)) {
      layout_note_vacant((Range){(uint64_t)filler, size});
      continue;
    }
    if (filler != MAP_FAILED) munmap(filler, size);
    size /= 2;
  }
}

bool layout_claim(Range pages) {
  int placement = ranges_cover(&vacant, pages.start, pages.size) ? MAP_FIXED : MAP_FIXED_NOREPLACE;
  return mmap((void *)pages.start, pages.size, PROT_READ | PROT_WRITE, UNBACKED | placement, -1, 0) ==
         (void *)pages.start;
}

void layout_release(Range pages) {
  if (ranges_cover(&vacant, pages.start, pages.size))
    mmap((void *)pages.start, pages.size, PROT_NONE, UNBACKED | MAP_FIXED, -1, 0);
  else
    munmap((void *)pages.start, pages.size);
}
