// cuSPARSE: a matrix times a vector, with the scalars on the host and on the device.
// Library: cusparse
#include <cusparse.h>

#include "maths.h"

constexpr int N = 64;

cusparseSpMatDescr_t compressed(const Floats &dense) {
  std::vector<int> starts = {0}, columns;
  Floats values;
  for (int row = 0; row < N; row++) {
    for (int column = 0; column < N; column++)
      if (float value = dense[column * N + row]) values.push_back(value), columns.push_back(column);
    starts.push_back(values.size());
  }
  cusparseSpMatDescr_t matrix;
  CHECK(cusparseCreateCsr(&matrix, N, N, values.size(), upload(starts), upload(columns), upload(values),
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  return matrix;
}

int main() {
  const Floats A = pattern(N * N, 1);
  Floats X = pattern(N, 2);
  float *y = upload(Floats(N)), *on_device = allocate<float>(2), on_host[2] = {1, 0};
  cusparseHandle_t by_host, by_device;
  CHECK(cusparseCreate(&by_host));
  CHECK(cusparseCreate(&by_device));
  OK(cusparseSetPointerMode(by_device, CUSPARSE_POINTER_MODE_DEVICE));
  cusparseSpMatDescr_t matrix = compressed(A);
  cusparseDnVecDescr_t input, output;
  CHECK(cusparseCreateDnVec(&input, N, upload(X), CUDA_R_32F));
  CHECK(cusparseCreateDnVec(&output, N, y, CUDA_R_32F));
  size_t bytes = 0;
  OK(cusparseSpMV_bufferSize(by_host, CUSPARSE_OPERATION_NON_TRANSPOSE, on_host, matrix, input, on_host + 1,
                             output, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
  void *workspace = allocate(bytes);
  auto multiply = [&](cusparseHandle_t handle, const float *scalars) {
    OK(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, scalars, matrix, input, scalars + 1, output,
                    CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, workspace));
  };

  in_rounds([&](int round) {
    on_host[0] = round;
    multiply(by_host, on_host);
    on_host[0] = -1;
    result("host mode", take(y, N), scaled(product(A, X, N), round));
    put(on_device, {round + 10.f, 0});
    multiply(by_device, on_device);
    result("device mode", take(y, N), scaled(product(A, X, N), round + 10));
    // The next round must find the vector that was set last.
    OK(cusparseDnVecSetValues(input, upload(X = pattern(N, round + 2))));
  });
  OK(cusparseDestroyDnVec(input));
  OK(cusparseDestroyDnVec(output));
  OK(cusparseDestroySpMat(matrix));
  OK(cusparseDestroy(by_host));
  OK(cusparseDestroy(by_device));
  return verdict();
}
