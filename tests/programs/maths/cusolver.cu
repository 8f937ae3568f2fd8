// cuSOLVER: a system solved by the older calls, and by the X calls, which also take a buffer on the host.
// Library: cusolver
#include <cusolverDn.h>

#include "maths.h"

constexpr int N = 32;

int main() {
  Floats A = pattern(N * N, 1);
  // Large entries beside the diagonal make it well conditioned, and in need of pivoting.
  for (int i = 0; i < N; i++) A[i * N + (i + 1) % N] = 100;
  float *a = upload(A), *b = allocate<float>(N);
  int *pivots = allocate<int>(N), *info = allocate<int>(2);
  int64_t *long_pivots = allocate<int64_t>(N);
  cusolverDnHandle_t handle;
  CHECK(cusolverDnCreate(&handle));
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  OK(cusolverDnSetStream(handle, stream));
  cusolverDnParams_t parameters;
  CHECK(cusolverDnCreateParams(&parameters));

  int floats = 0;
  OK(cusolverDnSgetrf_bufferSize(handle, N, N, a, N, &floats));
  float *workspace = allocate<float>(floats);
  size_t device_bytes = 0, host_bytes = 0;
  OK(cusolverDnXgetrf_bufferSize(handle, parameters, N, N, CUDA_R_32F, a, N, CUDA_R_32F, &device_bytes,
                                 &host_bytes));
  void *on_device = allocate(device_bytes);
  // The library may ask for none, and a buffer that is larger than it needs is allowed.
  std::vector<char> on_host(host_bytes + 4096);

  in_rounds([&](int round) {
    Floats solution = pattern(N, round);
    put(a, A);
    put(b, product(A, solution, N));
    OK(cusolverDnSgetrf(handle, N, N, a, N, workspace, pivots, info));
    OK(cusolverDnSgetrs(handle, CUBLAS_OP_N, N, 1, a, N, pivots, b, N, info + 1));
    result("getrs", take(b, N), solution);
    result("getrs, info", take(info, 2), {0, 0});

    put(a, A);
    put(b, product(A, solution, N));
    OK(cusolverDnXgetrf(handle, parameters, N, N, CUDA_R_32F, a, N, long_pivots, CUDA_R_32F, on_device,
                        device_bytes, on_host.data(), on_host.size(), info));
    OK(cusolverDnXgetrs(handle, parameters, CUBLAS_OP_N, N, 1, CUDA_R_32F, a, N, long_pivots, CUDA_R_32F, b,
                        N, info + 1));
    result("Xgetrs", take(b, N), solution);
    result("Xgetrs, info", take(info, 2), {0, 0});

    put(a, Floats(N * N));
    OK(cusolverDnSgetrf(handle, N, N, a, N, workspace, pivots, info));
    GIVES(take(info, 1)[0] > 0, true);  // singular
  });
  OK(cusolverDnDestroyParams(parameters));
  OK(cusolverDnDestroy(handle));
  return verdict();
}
