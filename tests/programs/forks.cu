// Forks after using CUDA. The child cannot use it, and its end must not harm the parent.
// Runs three ways.
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

__global__ void bump(int *value) { ++*value; }

int main() {
  int *value, found, status;
  CHECK(cudaMalloc(&value, sizeof *value));
  CHECK(cudaMemset(value, 0, sizeof *value));
  bump<<<1, 1>>>(value);
  if (fork() == 0) {
    EXPECT_STATUS(cudaMalloc(&value, sizeof *value), cudaErrorInitializationError);
    _exit(7);
  }
  EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 7);
  checkpoint();
  bump<<<1, 1>>>(value);
  CHECK(cudaMemcpy(&found, value, sizeof found, cudaMemcpyDeviceToHost));
  EXPECT(found == 2);
  puts("ok");
}
