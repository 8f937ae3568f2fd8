// Takes on the state that the argument names, which may tie it to its GPU, and checks it after a checkpoint.
#include <cstring>
#include <new>

#include "check.h"

__device__ int variable = 5;

struct Shape {
  __device__ virtual int corners() const { return 0; }
};

struct Square : Shape {
  __device__ int corners() const override { return 5; }
};

__global__ void store_address(int **slot) { *slot = &variable; }
__global__ void store_given(int **slot, int *address) { *slot = address; }
__global__ void follow(int **slot, int *out) { *out = **slot; }
__global__ void build(Shape *room) { new (room) Square; }
__global__ void ask(Shape *shape, int *out) { *out = shape->corners(); }

int main(int, char **arguments) {
  auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
  bool is_given = !strncmp(arguments[1], "given", 5);
  static int *table[1 << 17];
  int **slot, *out, *address = nullptr, found;
  CHECK(cudaMalloc(&slot, sizeof table));
  CHECK(cudaMalloc(&out, sizeof *out));
  if (is("given-after-streams")) {
    cudaStream_t streams[40];
    for (auto &stream : streams) CHECK(cudaStreamCreate(&stream));
    for (auto stream : streams) CHECK(cudaStreamDestroy(stream));
  }
  if (is("stored")) store_address<<<1, 1>>>(slot);
  if (is("virtual")) build<<<1, 1>>>((Shape *)slot);
  if (is_given) CHECK(cudaGetSymbolAddress((void **)&address, variable));
  if (is("given-before-managed")) {
    CHECK(cudaMallocManaged(&out, sizeof *out));
    store_given<<<1, 1>>>(slot, out);
  }
  if (!strncmp(arguments[1], "pinned", 6)) {
    CHECK(cudaMallocHost(&address, sizeof *address));
    *(table[0] = address) = 5;
    if (is("pinned"))
      store_given<<<1, 1>>>(slot, address);
    else
      CHECK(cudaMemcpy(slot, table, is("pinned-stored") ? sizeof *table : sizeof table,
                       cudaMemcpyHostToDevice));
  }
  CHECK(cudaDeviceSynchronize());
  checkpoint();
  if (is_given) store_given<<<1, 1>>>(slot, address);
  if (is("virtual"))
    ask<<<1, 1>>>((Shape *)slot, out);
  else
    follow<<<1, 1>>>(slot, out);
  CHECK(cudaMemcpy(&found, out, sizeof found, cudaMemcpyDefault));
  EXPECT(found == 5);
  puts("ok");
}
