// Shared by the programs on NVIDIA's maths libraries. They go on after a failure, so one run shows them all.
#pragma once
#include <cmath>
#include <cstdint>
#include <vector>

#include "../check.h"

using Floats = std::vector<float>;

inline int failures;

inline void expect_status(int status, int wanted, int line, const char *call) {
  if (status == wanted) return;
  printf("line %d: FAILED %s gave %d, not %d\n", line, call, status, wanted);
  fflush(stdout);
  failures++;
}

#define GIVES(call, wanted) expect_status((call), (wanted), __LINE__, #call)
#define OK(call) expect_status((call), 0, __LINE__, #call)

// Checks a result, and prints a digest of it to compare with a native run's.
template <class T>
void result(const char *name, const std::vector<T> &found, const std::vector<T> &wanted) {
  uint32_t digest = 2166136261;
  for (size_t i = 0; i < found.size() * sizeof(T); i++)
    digest = (digest ^ ((const uint8_t *)found.data())[i]) * 16777619;
  printf("%s: %08x", name, digest);
  for (size_t i = 0; i < wanted.size(); i++) {
    if (std::abs(found.at(i) - wanted[i]) <= 1e-3) continue;
    printf(" FAILED [%zu] is %g, not %g", i, (double)found[i], (double)wanted[i]);
    failures++;
    break;
  }
  puts("");
  fflush(stdout);
}

// Small whole numbers, so that sums and products are exact in any order.
inline Floats pattern(size_t count, unsigned seed) {
  Floats values(count);
  for (float &value : values) value = (int)((seed = seed * 1664525 + 1013904223) >> 16) % 7 - 3;
  return values;
}

inline Floats scaled(Floats values, float factor) {
  for (float &value : values) value *= factor;
  return values;
}

// Column-major, with a square matrix of `n` rows on the left.
inline Floats product(const Floats &left, const Floats &right, size_t n) {
  Floats sums(right.size());
  for (size_t i = 0; i < sums.size(); i++)
    for (size_t k = 0; k < n; k++) sums[i] += left[k * n + i % n] * right[i / n * n + k];
  return sums;
}

template <class T = char>
T *allocate(size_t count) {
  T *device = nullptr;
  OK(cudaMalloc(&device, count * sizeof(T) + 1));
  return device;
}

template <class T>
void put(T *device, const std::vector<T> &values) {
  OK(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
}

template <class T>
T *upload(const std::vector<T> &values) {
  T *device = allocate<T>(values.size());
  put(device, values);
  return device;
}

// Also spoils what it has read, so that a later call that does nothing cannot pass.
template <class T>
std::vector<T> take(T *device, size_t count) {
  std::vector<T> values(count);
  OK(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  OK(cudaMemset(device, 0x42, count * sizeof(T)));
  return values;
}

constexpr int ROUNDS = 4;

// Calls `work` with 1, 2, 3 and 4, and lets a test move the program in between.
template <class Work>
void in_rounds(Work work) {
  for (int round = 1; round <= ROUNDS; round++) {
    if (round > 1) checkpoint();
    work(round);
  }
}

inline int verdict() {
  OK(cudaDeviceSynchronize());
  if (!failures) puts("ok");
  return failures > 0;
}
