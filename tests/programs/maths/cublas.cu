// cuBLAS, with its scalars and results in each kind of memory.
// Library: cublas
#include <cublas_v2.h>

#include <algorithm>
#include <numeric>

#include "maths.h"

constexpr int N = 16, SIZE = N * N;
const Floats A = pattern(SIZE, 1), B = pattern(SIZE, 2), AB = product(A, B, N);
const float ZERO = 0, ONE = 1;
float *a, *b, *c;

struct Scalars {
  float alpha, beta, dot, norm, rotation[4];
  int largest;
};

cublasStatus_t gemm(cublasHandle_t handle, const float *alpha, const float *beta, int leading = N) {
  return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, alpha, a, leading, b, N, beta, c, N);
}

void with_scalars(const char *name, cublasHandle_t handle, Scalars *place, int round, bool on_gpu = false) {
  Scalars values = {(float)round, 0, -1, -1, {3, 4, -1, -1}, -1};
  if (on_gpu)
    put(place, {values});
  else
    *place = values;
  OK(gemm(handle, &place->alpha, &place->beta));
  OK(cublasSdot(handle, SIZE, a, 1, b, 1, &place->dot));
  OK(cublasSnrm2(handle, SIZE, a, 1, &place->norm));
  OK(cublasIsamax(handle, SIZE, c, 1, &place->largest));
  OK(cublasSrotg(handle, place->rotation, place->rotation + 1, place->rotation + 2, place->rotation + 3));
  cublasPointerMode_t mode = CUBLAS_POINTER_MODE_HOST;
  OK(cublasGetPointerMode(handle, &mode));
  if (mode == CUBLAS_POINTER_MODE_DEVICE) OK(cudaDeviceSynchronize());
  values = on_gpu ? take(place, 1)[0] : *place;

  auto dot = [](const Floats &x, const Floats &y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.f);
  };
  auto smaller = [](float x, float y) { return std::abs(x) < std::abs(y); };
  float largest = std::max_element(AB.begin(), AB.end(), smaller) - AB.begin() + 1;
  result<float>(name,
                {values.dot, values.norm, (float)values.largest, values.rotation[0], values.rotation[2],
                 values.rotation[3]},
                {dot(A, B), std::sqrt(dot(A, A)), largest, 5, 0.6, 0.8});
  result(name, take(c, SIZE), scaled(AB, round));
}

void alpha_is_read_at_the_call(const char *name, cublasHandle_t handle, float *alpha) {
  put(c, Floats(SIZE));
  for (*alpha = 1; *alpha <= 10; ++*alpha) OK(gemm(handle, alpha, &ONE));
  result(name, take(c, SIZE), scaled(AB, 55));
}

void matrices_with_gaps() {
  // The top half of A goes up, and comes down into the top half of B.
  Floats found = B, wanted = B;
  for (int i = 0; i < SIZE; i++)
    if (i % N < N / 2) wanted[i] = A[i];
  OK(cublasSetMatrix(N / 2, N, sizeof(float), A.data(), N, c, N - 1));
  OK(cublasGetMatrix(N / 2, N, sizeof(float), c, N - 1, found.data(), N));
  result("set and get a matrix", found, wanted);
}

void batched(cublasHandle_t handle, float **pointers) {
  OK(cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N / 2, N, &ONE, pointers, N, pointers + 2, N,
                        &ZERO, pointers + 4, N, 2));
  result("batched", take(c, SIZE), AB);
  OK(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N / 2, N, &ONE, a, N, 0, b, N, SIZE / 2,
                               &ZERO, c, N, SIZE / 2, 2));
  result("strided", take(c, SIZE), AB);
}

void managed_operands(cublasHandle_t handle, float *managed, int round) {
  Floats left = pattern(SIZE, 10 + round);
  std::copy(left.begin(), left.end(), managed);
  OK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, N, N, &ONE, managed, N, b, N, &ZERO, managed + SIZE,
                 N));
  OK(cudaDeviceSynchronize());
  result("managed operands", Floats(managed + SIZE, managed + 2 * SIZE), product(left, B, N));
}

int main() {
  a = upload(A), b = upload(B), c = allocate<float>(SIZE);
  float **pointers = upload<float *>({a, a, b, b + SIZE / 2, c, c + SIZE / 2}), *operands;
  Scalars plain, *pinned, *managed, *device = allocate<Scalars>(1);
  CHECK(cudaMallocHost(&pinned, sizeof(Scalars)));
  CHECK(cudaMallocManaged(&managed, sizeof(Scalars)));
  CHECK(cudaMallocManaged(&operands, 2 * SIZE * sizeof(float)));
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  cublasHandle_t by_host, by_device;
  CHECK(cublasCreate(&by_host));
  CHECK(cublasCreate(&by_device));
  OK(cublasSetStream(by_device, stream));
  OK(cublasSetPointerMode(by_device, CUBLAS_POINTER_MODE_DEVICE));

  in_rounds([&](int round) {
    cudaStream_t found = nullptr;
    OK(cublasGetStream(by_device, &found));
    GIVES(found == stream, true);
    with_scalars("host mode", by_host, &plain, round);
    with_scalars("host mode, pinned", by_host, pinned, round);
    with_scalars("host mode, managed", by_host, managed, round);
    with_scalars("device mode", by_device, device, round, true);
    with_scalars("device mode, pinned", by_device, pinned, round);
    with_scalars("device mode, managed", by_device, managed, round);
    alpha_is_read_at_the_call("changing alpha", by_host, &plain.alpha);
    alpha_is_read_at_the_call("changing alpha, pinned", by_host, &pinned->alpha);
    matrices_with_gaps();
    batched(by_host, pointers);
    managed_operands(by_host, operands, round);
  });
  GIVES(gemm(by_host, &ONE, &ZERO, N - 1), CUBLAS_STATUS_INVALID_VALUE);
  with_scalars("after a bad call", by_host, &plain, 1);
  OK(cublasDestroy(by_host));
  OK(cublasDestroy(by_device));
  return verdict();
}
