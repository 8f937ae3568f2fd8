// Pointers to page-locked memory that are easy to overlook, or to take for others.
// Runs three ways.
#include "check.h"

__global__ void double_last(int *end) { end[-1] *= 2; }
__global__ void double_through(int **slot) { **slot *= 2; }
__global__ void count_between(int *start, int *end) { *start = end - start; }

static int *pinned(int count, int value) {
  int *values;
  CHECK(cudaMallocHost(&values, count * sizeof *values));
  values[0] = values[count - 1] = value;
  return values;
}

static void just_past_the_end() {
  for (int count : {1000, 1024}) {
    int *values = pinned(count, 21), *next = pinned(count, 5);
    double_last<<<1, 1>>>(values + count);
    CHECK(cudaDeviceSynchronize());
    EXPECT(values[count - 1] == 42 && *next == 5);
  }
}

static void end_of_one_and_start_of_the_next() {
  alignas(4096) static int both[200];
  int *halves[2];
  for (int i : {0, 1}) {
    CHECK(cudaHostRegister(both + 100 * i, 400, cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&halves[i], both + 100 * i, 0));
  }
  for (int *half : halves) count_between<<<1, 1>>>(half, half + 100);
  CHECK(cudaDeviceSynchronize());
  EXPECT(both[0] == 100 && both[100] == 100);
}

// The new buffer tends to get the old one's address, so the stored pointer does not change.
static void allocated_again() {
  int **slots[2];
  CHECK(cudaMallocManaged(&slots[0], sizeof(int *)));
  CHECK(cudaHostRegister(slots[1] = new int *, sizeof(int *), cudaHostRegisterMapped));
  for (int **slot : slots) {
    int **there;
    CHECK(cudaHostGetDevicePointer(&there, slots[1], 0));
    for (int batch = 1; batch <= 3; batch++) {
      *slot = pinned(1, batch);
      double_through<<<1, 1>>>(slot == slots[0] ? slot : there);
      CHECK(cudaDeviceSynchronize());
      EXPECT(**slot == 2 * batch);
      CHECK(cudaFreeHost(*slot));
    }
    *slot = nullptr;
    checkpoint();
  }
}

static void uploaded_in_rows() {
  int *table[2][2] = {{}, {pinned(1, 4)}}, **rows;
  size_t pitch;
  CHECK(cudaMallocPitch(&rows, &pitch, sizeof *table, 2));
  CHECK(cudaMemcpy2D(rows, pitch, table, sizeof *table, sizeof *table, 2, cudaMemcpyHostToDevice));
  double_through<<<1, 1>>>(rows + pitch / sizeof *rows);
  CHECK(cudaDeviceSynchronize());
  EXPECT(*table[1][0] == 8);
}

int main() {
  just_past_the_end();
  end_of_one_and_start_of_the_next();
  uploaded_in_rows();
  allocated_again();
  puts("ok");
}
