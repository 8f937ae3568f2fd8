// A thread that pins memory without a break lets others have their turn. A move waits in the same queue.
#include <sched.h>

#include <atomic>
#include <thread>

#include "check.h"

// A thread that is woken then runs only once this one waits, as if another core were slow to wake.
static void never_give_way() {
  cpu_set_t core;
  sched_param none = {};
  CPU_ZERO(&core);
  CPU_SET(sched_getcpu(), &core);
  EXPECT(!sched_setaffinity(0, sizeof core, &core) && !sched_setscheduler(0, SCHED_BATCH, &none));
}

int main() {
  never_give_way();
  CHECK(cudaSetDevice(0));
  for (int attempt = 0; attempt < 10; attempt++) {
    void *pinned;
    std::atomic<bool> asking{false}, served{false};
    std::thread other([&] {
      void *own;
      CHECK(cudaSetDevice(0));
      asking = true;
      CHECK(cudaMallocHost(&own, 1));
      served = true;
    });
    for (int overtaken = 0; !served; overtaken += asking) {
      EXPECT(overtaken < 1000);
      CHECK(cudaMallocHost(&pinned, 1));
    }
    other.join();
  }
  puts("ok");
}
