// copier MIB COUNT: prints its process id once it has a GPU. Each line of input names a direction (up or down)
// and a kind of host memory (pinned or pageable). It then makes COUNT such copies, and prints their seconds.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) do { if (cudaError_t e = (call)) { \
  fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(e)); exit(1); } } while (0)

int main(int argc, char **argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  if (argc != 3) return 2;
  size_t bytes = (size_t)atoi(argv[1]) << 20;
  std::vector<char> pageable(bytes, 1);
  char *device, *pinned;
  CHECK(cudaMalloc(&device, bytes));
  CHECK(cudaMallocHost(&pinned, bytes));
  CHECK(cudaMemcpy(device, pageable.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(pinned, device, bytes, cudaMemcpyDeviceToHost));
  if (memcmp(pinned, pageable.data(), bytes)) { fprintf(stderr, "a copy came back changed\n"); return 1; }
  printf("%d\n", getpid());
  for (char direction[9], kind[9]; scanf("%8s %8s", direction, kind) == 2;) {
    char *host = strcmp(kind, "pinned") ? pageable.data() : pinned;
    auto start = std::chrono::steady_clock::now();
    for (int left = atoi(argv[2]); left; left--) {
      if (strcmp(direction, "up")) CHECK(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
      else CHECK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
      CHECK(cudaDeviceSynchronize());
    }
    printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}
