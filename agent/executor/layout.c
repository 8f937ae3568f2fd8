#include "layout.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "process.h"

#define USUAL_STACK (8 << 20)
// Below where Linux puts libraries, and above where it puts programs.
#define CEILING_OF(vgpu) (0x6e0000000000 - (vgpu) * (256ULL << 30))

void layout_restart_if_unusual(char **arguments) {
  struct rlimit stack;
  if (getrlimit(RLIMIT_STACK, &stack) || stack.rlim_cur == USUAL_STACK) return;
  stack.rlim_cur = USUAL_STACK;
  if (setrlimit(RLIMIT_STACK, &stack) == 0) execv(arguments[0], arguments);
}

// mmap takes the highest gap that fits, so once all above the ceiling is filled, chance plays no more part.
void layout_fix(void) {
  for (uint64_t size = 1ULL << 44; size >= 4096;) {
    void *filler = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (filler != MAP_FAILED && (uint64_t)filler >= CEILING_OF(options.window)) continue;
    if (filler != MAP_FAILED) munmap(filler, size);
    size /= 2;
  }
}
