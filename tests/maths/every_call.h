// For the generated program that makes every served call.
#pragma once
#include <cuda_runtime_api.h>

#include <cstdio>

#include "recorder.h"

// Rounds that differ in nothing but scalars and addresses have the same shapes.
static int round_number, device_mode;
static cudaStream_t stream = (cudaStream_t)8;
alignas(64) static int buffers[MAX_MATHS_ARGUMENTS][2048];

template <class T>
T number(int64_t whole, double real) {
  if constexpr (std::is_floating_point_v<T>) {
    return real;
  } else if constexpr (std::is_class_v<T>) {
    return T{(decltype(T::x))real, (decltype(T::x))-real};
  } else {
    return (T)whole;
  }
}

static void *pointer(MathsRole role, int place) {
  if (role == ROLE_DEVICE) return (void *)(0x201000000000 + place * 4096 + round_number * 256);
  if (role == ROLE_SCRATCH) return buffers[MAX_MATHS_ARGUMENTS - 1];  // which no report shows
  for (int i = 0; i < 2048; i++)
    buffers[place][i] = 1 + (i + place + (role == ROLE_SCALAR) * round_number) % 3;
  return buffers[place];
}

// It shows what was written, and also that nothing past it was.
static void report(const char *name, uint64_t returned, int count) {
  uint64_t hash = 0;
  for (int place = 0; place < count; place++)
    for (int word : buffers[place]) hash = hash * 1000003 + word;
  printf("program: %s %lu %016lx\n", name, returned, hash);
}

static uint64_t as_number(const char *text) { return std::hash<std::string>()(text); }
static uint64_t as_number(uint64_t returned) { return returned; }

static void checkpoint() {
  cudaDeviceSynchronize();
  puts("checkpoint");
  fflush(stdout);
  getchar();
}
