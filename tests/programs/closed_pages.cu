// Copies from and to pages that are closed until a signal handler opens them, as a collector or a pager does.
#include <signal.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <vector>

#include "check.h"

const size_t PAGE = 4096, ROOM = 4 << 20;

static void open_page(int, siginfo_t *fault, void *) {
  if (mprotect((void *)((uintptr_t)fault->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE)) abort();
}

static void close_some_pages(char *host) {
  for (size_t at = 0; at < ROOM; at += 50 * PAGE) EXPECT(!mprotect(host + at, PAGE, PROT_NONE));
}

int main() {
  struct sigaction action = {};
  action.sa_sigaction = open_page, action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  char *host = (char *)mmap(nullptr, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
       *device;
  CHECK(cudaMalloc(&device, ROOM));
  uint32_t seed = 1;
  for (size_t size : {100, (512 << 10) + 1, (3 << 20) + 77}) {
    std::vector<char> wanted(size);
    for (char &byte : wanted) byte = (seed = seed * 1664525 + 1013904223) >> 24;
    memcpy(host, wanted.data(), size);
    close_some_pages(host);
    CHECK(cudaMemcpy(device, host, size, cudaMemcpyHostToDevice));
    memset(host, 0, size);
    close_some_pages(host);
    CHECK(cudaMemcpy(host, device, size, cudaMemcpyDeviceToHost));
    EXPECT(!memcmp(host, wanted.data(), size));
  }
  puts("ok");
}
