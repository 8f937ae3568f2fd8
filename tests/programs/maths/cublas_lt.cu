// cuBLASLt: a chosen algorithm, a bias, scalars on the device, and a call inside a captured graph.
// Library: cublasLt
#include <cublasLt.h>

#include "maths.h"

constexpr int N = 64, SIZE = N * N;
constexpr size_t WORKSPACE = 4 << 20;
const Floats A = pattern(SIZE, 1), B = pattern(SIZE, 2), BIAS = pattern(N, 3);
float *a, *b, *c;
void *workspace;
cudaStream_t stream;
cublasLtHandle_t handle;
cublasLtMatrixLayout_t layout;

struct Product {
  cublasLtMatmulDesc_t description;
  cublasLtMatmulHeuristicResult_t choices[4] = {};

  Product() { CHECK(cublasLtMatmulDescCreate(&description, CUBLAS_COMPUTE_32F, CUDA_R_32F)); }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) {
    OK(cublasLtMatmulDescSetAttribute(description, name, &value, sizeof value));
  }

  void choose(cublasLtMatmulPreference_t preference) {
    int count = 0;
    OK(cublasLtMatmulAlgoGetHeuristic(handle, description, layout, layout, layout, layout, preference, 4,
                                      choices, &count));
    GIVES(count > 0, true);
  }

  void run(const float *scalars) {
    OK(cublasLtMatmul(handle, description, scalars, a, layout, b, layout, scalars + 1, c, layout, c, layout,
                      &choices[0].algo, workspace, WORKSPACE, stream));
  }
};

Floats biased(Floats values) {
  for (int i = 0; i < SIZE; i++) values[i] += BIAS[i % N];
  return values;
}

int main() {
  a = upload(A), b = upload(B), c = upload(Floats(SIZE)), workspace = allocate(WORKSPACE);
  float *bias = upload(BIAS), *on_device = allocate<float>(2), on_host[2] = {7, 0};
  CHECK(cudaStreamCreate(&stream));
  CHECK(cublasLtCreate(&handle));
  CHECK(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, N, N, N));
  cublasLtMatmulPreference_t preference;
  CHECK(cublasLtMatmulPreferenceCreate(&preference));
  OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &WORKSPACE,
                                          sizeof WORKSPACE));
  Product with_bias, by_device;
  with_bias.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  with_bias.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  with_bias.choose(preference);
  by_device.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  with_bias.run(on_host);
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  with_bias.run(on_host);
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&replay, graph));

  const Floats AB = product(A, B, N);
  in_rounds([&](int round) {
    on_host[0] = round;
    with_bias.run(on_host);
    on_host[0] = -1;
    result("bias", take(c, SIZE), biased(scaled(AB, round)));

    put(on_device, {(float)round, 0});
    by_device.choose(preference);
    by_device.run(on_device);
    result("device mode", take(c, SIZE), scaled(AB, round));

    OK(cudaGraphLaunch(replay, stream));
    result("captured", take(c, SIZE), biased(scaled(AB, 7)));

    float *found = nullptr;
    size_t size = 0;
    OK(cublasLtMatmulDescGetAttribute(with_bias.description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &found,
                                      sizeof found, &size));
    GIVES(found == bias && size == sizeof found, true);
  });
  OK(cublasLtMatmulDescDestroy(with_bias.description));
  OK(cublasLtMatmulDescDestroy(by_device.description));
  OK(cublasLtMatmulPreferenceDestroy(preference));
  OK(cublasLtMatrixLayoutDestroy(layout));
  OK(cublasLtDestroy(handle));
  return verdict();
}
