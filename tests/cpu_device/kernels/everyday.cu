// Kernels whose threads work alone.
#include <cuda_fp16.h>

#include <cstdio>

#define KERNEL extern "C" __global__ void

KERNEL saxpy(float *y, const float *x, long count) {
  for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    y[i] = fmaf(2.5f, x[i], y[i]);
}

KERNEL coordinates(uint4 *out) {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned lane, below;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(below));
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] = make_uint4(block, thread, lane, below);
}

KERNEL collatz(int *steps) {
  int count = 0;
  for (unsigned long n = threadIdx.x + 1; n != 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
  steps[threadIdx.x] = count;
}

KERNEL sort_rows(short *rows) {
  short row[37];
  for (int i = 0; i < 37; i++) {
    short value = rows[threadIdx.x * 37 + i];
    int at = i;
    for (; at > 0 && row[at - 1] > value; at--) row[at] = row[at - 1];
    row[at] = value;
  }
  memcpy(rows + threadIdx.x * 37, row, sizeof row);
}

struct Record {
  int count;
  double weight;
  signed char digits[8];
};

__device__ __noinline__ Record advance(Record record, int steps) {
  if (steps == 0) return record;
  record.count += record.digits[steps % 8];
  record = advance(record, steps - 1);
  record.weight *= 2;
  return record;
}

__device__ __noinline__ int peek(const Record *record, int index) { return record->digits[index]; }

KERNEL structs(Record start, const __grid_constant__ Record fixed, double *out) {
  Record end = advance(start, threadIdx.x);
  out[threadIdx.x] = end.count + end.weight + peek(&fixed, threadIdx.x % 8);
}

__device__ int twice(int x) { return 2 * x; }
__device__ int squared(int x) { return x * x; }
__device__ int (*operations[])(int) = {twice, squared};

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int area() const = 0;
};
struct Square : Shape {
  int side;
  __device__ Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};
struct Strip : Shape {
  int length;
  __device__ Strip(int length) : length(length) {}
  __device__ int area() const override { return 3 * length; }
};

KERNEL make_shapes(Shape **shapes) {
  int i = threadIdx.x;
  shapes[i] = i % 3 ? (Shape *)new Square(i) : new Strip(i);
}

KERNEL use_shapes(Shape **shapes, int *out) {
  int i = threadIdx.x;
  out[i] = operations[i % 2](shapes[i]->area());
  delete shapes[i];
}

__device__ int primes[5] = {2, 3, 5, 7};
__constant__ float weights[2] = {0.5f, -4};
__device__ int *third_prime = &primes[2];
__device__ const float *last_weight = &weights[1];
__device__ const char *names[] = {"zero", "one"};
__device__ struct __attribute__((packed)) {
  char tag;
  int *pointer;
} crooked = {9, &primes[3]};

KERNEL variables(float *out) {
  static int calls;
  out[0] = *third_prime + primes[4];
  out[1] = *last_weight * weights[threadIdx.x];
  out[2] = names[1][threadIdx.x + 2];
  out[3] = crooked.tag + *crooked.pointer;
  out[4] = ++calls;
}

#define MATH(X) X(sin) X(cos) X(tan) X(exp) X(log) X(atan) X(erf) X(sqrt) X(cbrt) X(tanh) X(lgamma) X(floor)

KERNEL library_math(const double *in, float *singles, double *doubles) {
  double x = in[threadIdx.x];
  int at = threadIdx.x * 14;
#define BOTH(name) singles[at] = name##f(x), doubles[at++] = name(x);
  MATH(BOTH)
  singles[at] = powf(x, 1.5f), doubles[at++] = pow(x, 1.5);
  singles[at] = fmodf(x, 0.75f), doubles[at++] = fmod(x, 0.75);
}

KERNEL halves(__half2 *values, float *sums) {
  __half2 pair = values[threadIdx.x];
  values[threadIdx.x] = __hfma2(pair, __lowhigh2highlow(pair), __float2half2_rn(0.5f));
  sums[threadIdx.x] = pair.x > pair.y ? __half2float(pair.x + pair.y) : __half2int_rz(pair.y);
}

KERNEL wide_products(unsigned __int128 *values) {
  unsigned __int128 value = values[threadIdx.x];
  values[threadIdx.x] = value * value + value / 1000003 - (value >> 70);
}

KERNEL formats(long number) {
  char local[] = "local";
  printf("%d|%5u|%-4x|%lld|%hd|%c|%%|", -7, 42u, 255, number, (short)-3, 'z');
  printf("%.2f|%e|%+g|%s|%.3s|%*d|%p\n", 1.5f, 1e10, 0.25, local, names[0], 4, 9, (void *)16);
}

KERNEL chatter() { printf("block %d thread %d says %s\n", blockIdx.x, threadIdx.x, "hello"); }
