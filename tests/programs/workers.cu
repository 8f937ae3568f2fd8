// Forks as data loaders and launchers do: before and after CUDA's start, and while another thread is busy.
// Runs three ways.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "check.h"

__global__ void bump(int *value) { ++*value; }

int count_to(int number) {
  int *value, found;
  CHECK(cudaMalloc(&value, sizeof *value));
  CHECK(cudaMemset(value, 0, sizeof *value));
  for (int i = 0; i < number; i++) bump<<<1, 1>>>(value);
  CHECK(cudaMemcpy(&found, value, sizeof found, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(value));
  return found;
}

template <class Work>
pid_t start(Work work) {
  fflush(stdout);
  pid_t child = fork();
  if (!child) exit(work());
  return child;
}

int status_of(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status));
  return WEXITSTATUS(status);
}

int main(int count, char **arguments) {
  if (count > 1) return count_to(4);
  int *value, *pinned, found, idle[2];
  CHECK(pipe(idle));
  auto wait_for_parent = [&] { return close(idle[1]) + read(idle[0], &found, 1); };
  pid_t early = start([&] { return wait_for_parent() + count_to(3); });
  cudaStream_t stream;
  CHECK(cudaMalloc(&value, sizeof *value));
  CHECK(cudaMallocHost(&pinned, sizeof *pinned));
  CHECK(cudaStreamCreate(&stream));
  *pinned = 40;
  CHECK(cudaMemcpy(value, pinned, sizeof *value, cudaMemcpyHostToDevice));
  bump<<<1, 1, 0, stream>>>(value);

  // It frees what it has inherited, as its destructors would.
  EXPECT(!status_of(start([&] {
    printf("in a child, free gives %d", cudaFree(value));
    printf(", freeing pinned memory %d", cudaFreeHost(pinned));
    printf(", destroying a stream %d", cudaStreamDestroy(stream));
    bump<<<1, 1>>>(value);
    printf(", a launch %d", cudaGetLastError());
    printf(", a reset %d\n", cudaDeviceReset());
    return 0;
  })));

  std::atomic<bool> done{false};
  std::thread busy([&] {
    while (!done) EXPECT(count_to(2) == 2);
  });
  for (int i = 0; i < 20; i++) EXPECT(status_of(start([] { return 5; })) == 5);
  done = true;
  busy.join();

  pid_t lingering = start(wait_for_parent);
  checkpoint();
  close(idle[1]);
  EXPECT(status_of(lingering) == 0 && status_of(early) == 3);
  EXPECT(status_of(start([&] { return execl(arguments[0], arguments[0], "again", NULL); })) == 4);
  bump<<<1, 1, 0, stream>>>(value);
  CHECK(cudaMemcpy(&found, value, sizeof found, cudaMemcpyDeviceToHost));
  EXPECT(found == 42 && *pinned == 40);
  puts("ok");
}
