// Host memory that kernels use: pinned, mapped and registered, however its address gets to them.
// Runs three ways.
#include <cstring>
#include <vector>

#include "check.h"

struct Parcel {
  char tag;
  int *inside;
};

__device__ int *stored;

__global__ void add(int *value, int amount) { *value += amount; }
__global__ void add_inside(Parcel parcel, int amount) { *parcel.inside += amount; }
__global__ void add_through(int **slot, int amount) { **slot += amount; }
__global__ void add_to_stored(int amount) { *stored += amount; }
__global__ void write_odd_bytes(char *bytes) { bytes[2 * (blockIdx.x * blockDim.x + threadIdx.x) + 1] = 'd'; }

__global__ void await(volatile int *flag, int *answer) {
  while (!*flag) continue;
  *answer = *flag + 1;
}

template <class T>
static T *for_kernels(T *host) {
  T *there;
  CHECK(cudaHostGetDevicePointer(&there, host, 0));
  return there;
}

static int *pinned(int value, unsigned flags = 0) {
  int *host;
  CHECK(cudaHostAlloc(&host, sizeof *host, flags));
  *host = value;
  return host;
}

static void each_way_to_a_kernel() {
  int *values[] = {pinned(0, cudaHostAllocMapped), pinned(1), pinned(2), pinned(3), pinned(4), pinned(5)};
  int **on_device, **managed;
  CHECK(cudaMalloc(&on_device, sizeof *on_device));
  CHECK(cudaMallocManaged(&managed, sizeof *managed));
  CHECK(cudaMemcpy(on_device, &values[3], sizeof *values, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpyToSymbol(stored, &values[4], sizeof *values));
  *managed = values[5];
  for (int round = 1; round <= 3; round++) {
    add<<<1, 1>>>(for_kernels(values[0]), 10);
    add<<<1, 1>>>(values[1], 10);
    add_inside<<<1, 1>>>({'p', values[2]}, 10);
    add_through<<<1, 1>>>(on_device, 10);
    add_to_stored<<<1, 1>>>(10);
    add_through<<<1, 1>>>(managed, 10);
    checkpoint();
    CHECK(cudaDeviceSynchronize());
    for (int i = 0; i < 6; i++) EXPECT((*values[i])++ == i + 11 * round - 1);
  }
  for (int *value : values) CHECK(cudaFreeHost(value));
  CHECK(cudaFree(managed));
}

static void four_bytes_of_the_stack() {
  volatile struct {
    int before, value, after;
  } stack = {1, 2, 3};
  int *value = (int *)&stack.value;
  CHECK(cudaHostRegister(value, sizeof *value, cudaHostRegisterMapped));
  int *there = for_kernels(value);
  for (int round = 1; round <= 2; round++) {
    add<<<1, 1>>>(there, 10);
    stack.before += 1, stack.after += 1;
    checkpoint();
    CHECK(cudaDeviceSynchronize());
    EXPECT(stack.before == 1 + round && stack.value == 2 + 10 * round && stack.after == 3 + round);
  }
  EXPECT_STATUS(cudaHostRegister(value, sizeof *value, 0), cudaErrorHostMemoryAlreadyRegistered);
  CHECK(cudaHostUnregister(value));
  EXPECT_STATUS(cudaHostUnregister(value), cudaErrorHostMemoryNotRegistered);
  EXPECT_STATUS(cudaHostGetDevicePointer(&there, value, 0), cudaErrorInvalidValue);
  EXPECT(cudaGetLastError() == cudaErrorInvalidValue && stack.value == 22);
}

static void neighbours_in_one_page() {
  alignas(4096) static int page[1024];
  int *places[] = {&page[10], &page[500]};
  for (int *place : places) CHECK(cudaHostRegister(place, 64, cudaHostRegisterDefault));
  for (int round = 1; round <= 2; round++) {
    for (int *place : places) add<<<1, 1>>>(for_kernels(place), place - page);
    checkpoint();
    CHECK(cudaDeviceSynchronize());
    EXPECT(page[10] == 10 * round && page[500] == 500 * round);
  }
  for (int *place : places) CHECK(cudaHostUnregister(place));
}

static void both_sides_write(char *bytes, int size) {
  memset(bytes, 0, size);
  write_odd_bytes<<<size / 512, 256>>>(for_kernels(bytes));
  for (int i = 0; i < size; i += 2) bytes[i] = 'h';
  // Sends the host's bytes while the kernel's have not been fetched.
  write_odd_bytes<<<1, 1>>>(for_kernels(bytes));
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < size; i++) EXPECT(bytes[i] == (i % 2 ? 'd' : 'h'));
}

static void copies_in_stream_order() {
  std::vector<int> buffer(100000, 1);
  int *host = buffer.data(), *device, size = buffer.size() * sizeof *host;
  CHECK(cudaMalloc(&device, size));
  CHECK(cudaHostRegister(host, size, cudaHostRegisterDefault));
  // The first round's download is under way when its memory first reaches a kernel.
  for (int round = 1; round <= 2; round++) {
    CHECK(cudaMemcpyAsync(device, host, size, cudaMemcpyHostToDevice));
    add<<<1, 1>>>(device + 70000, 10);
    CHECK(cudaMemcpyAsync(host, device, size, cudaMemcpyDeviceToHost));
    add<<<1, 1>>>(for_kernels(host) + 70000, 100);
    CHECK(cudaStreamSynchronize(0));
    EXPECT(host[70000] == 1 + 110 * round && host[69999] == 1);
  }
  cudaPointerAttributes pointer;
  CHECK(cudaPointerGetAttributes(&pointer, host));
  EXPECT(pointer.type == cudaMemoryTypeHost && pointer.devicePointer == for_kernels(host));
  CHECK(cudaHostUnregister(host));
}

static void a_kernel_waits_for_the_host() {
  int *flag = pinned(0, cudaHostAllocMapped), *answer = pinned(0, cudaHostAllocMapped);
  await<<<1, 1>>>(flag, answer);
  *(volatile int *)flag = 41;
  CHECK(cudaDeviceSynchronize());
  EXPECT(*answer == 42);
}

int main() {
  each_way_to_a_kernel();
  four_bytes_of_the_stack();
  neighbours_in_one_page();
  char *bytes;
  CHECK(cudaHostAlloc(&bytes, 8192, cudaHostAllocMapped));
  both_sides_write(bytes, 8192);
  bytes = (char *)malloc(9000) + 3;
  CHECK(cudaHostRegister(bytes, 8192, cudaHostRegisterMapped));
  both_sides_write(bytes, 8192);
  copies_in_stream_order();
  a_kernel_waits_for_the_host();
  puts("ok");
}
