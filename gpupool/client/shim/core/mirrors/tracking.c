#include "tracking.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cuda_abi.h"

// The machine that builds this may have older headers than the one that runs it.
#define ONLY_USER_FAULTS 1
#define PROTECTS_SHARED_MEMORY (1 << 12)
#define PROTECTS_UNTOUCHED_PAGES (1 << 13)
#define RESOLVES_FAULTS_ITSELF (1 << 15)
#define SCAN_PAGES _IOWR('f', 16, Scan)
#define PROTECT_AGAIN 1
#define ONLY_IF_WATCHED 2
#define WAS_WRITTEN 2

#define RUNS_AT_ONCE 256

typedef struct {
  uint64_t size, flags, start, end, reached, runs, run_count, most_pages;
  uint64_t inverted, all_of, any_of, reported;
} Scan;

typedef struct {
  uint64_t start, end, categories;
} Run;

static int faults = -1, page_map = -1;

static void start(void) {
  const char *setting = getenv("GPUPOOL_TRACK_WRITES");
  if (setting && !strcmp(setting, "0")) return;
  struct uffdio_api wanted = {UFFD_API,
                              PROTECTS_SHARED_MEMORY | PROTECTS_UNTOUCHED_PAGES | RESOLVES_FAULTS_ITSELF, 0};
  faults = syscall(SYS_userfaultfd, O_CLOEXEC | ONLY_USER_FAULTS);
  if (faults >= 0 && !ioctl(faults, UFFDIO_API, &wanted))
    page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (faults >= 0 && page_map < 0) close(faults);
}

// `gpupool doctor` asks too.
EXPORT bool gpupool_tracks_writes(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  return page_map >= 0;
}

bool tracking_watch(Range pages) {
  struct uffdio_range range = {pages.start, pages.size};
  return gpupool_tracks_writes() &&
         !ioctl(faults, UFFDIO_REGISTER, &(struct uffdio_register){range, UFFDIO_REGISTER_MODE_WP, 0}) &&
         !ioctl(faults, UFFDIO_WRITEPROTECT,
                &(struct uffdio_writeprotect){range, UFFDIO_WRITEPROTECT_MODE_WP});
}

bool tracking_take_written(Range pages, RangeVisitor *visit, void *argument) {
  Run runs[RUNS_AT_ONCE];
  Scan scan = {sizeof scan,
               PROTECT_AGAIN | ONLY_IF_WATCHED,
               pages.start,
               pages.start + pages.size,
               .runs = (uint64_t)runs,
               .run_count = RUNS_AT_ONCE,
               .all_of = WAS_WRITTEN,
               .reported = WAS_WRITTEN};
  for (; scan.start < scan.end; scan.start = scan.reached) {
    int count = ioctl(page_map, SCAN_PAGES, &scan);
    if (count < 0) return false;
    for (int i = 0; i < count; i++) visit(&(Range){runs[i].start, runs[i].end - runs[i].start}, argument);
  }
  return true;
}
