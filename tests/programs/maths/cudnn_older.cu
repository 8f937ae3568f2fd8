// cuDNN's calls from before the graph API.
// Library: cudnn
#include <cudnn.h>

#include "convolution.h"

cudnnTensorDescriptor_t tensor(cudnnDataType_t type, int side) {
  cudnnTensorDescriptor_t made;
  CHECK(cudnnCreateTensorDescriptor(&made));
  OK(cudnnSetTensor4dDescriptor(made, CUDNN_TENSOR_NCHW, type, 1, CHANNELS, side, side));
  return made;
}

int main() {
  float *image = upload(IMAGE), *filters = upload(FILTERS), *output = upload(Floats(SIZE));
  double *doubles = allocate<double>(CHANNELS);
  cudnnHandle_t handle;
  CHECK(cudnnCreate(&handle));
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  OK(cudnnSetStream(handle, stream));
  auto whole = tensor(CUDNN_DATA_FLOAT, SIDE), point = tensor(CUDNN_DATA_FLOAT, 1);
  auto double_point = tensor(CUDNN_DATA_DOUBLE, 1);

  cudnnFilterDescriptor_t filter;
  CHECK(cudnnCreateFilterDescriptor(&filter));
  const int filter_shape[] = {CHANNELS, CHANNELS, 3, 3}, ones[] = {1, 1};
  OK(cudnnSetFilterNdDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 4, filter_shape));
  cudnnConvolutionDescriptor_t convolution;
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  OK(cudnnSetConvolutionNdDescriptor(convolution, 2, ones, ones, ones, CUDNN_CROSS_CORRELATION,
                                     CUDNN_DATA_FLOAT));
  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  size_t bytes = 0;
  OK(cudnnGetConvolutionForwardWorkspaceSize(handle, whole, filter, convolution, whole, algorithm, &bytes));
  void *workspace = allocate(bytes);
  cudnnActivationDescriptor_t relu;
  CHECK(cudnnCreateActivationDescriptor(&relu));
  OK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
  cudnnPoolingDescriptor_t mean;
  CHECK(cudnnCreatePoolingDescriptor(&mean));
  OK(cudnnSetPooling2dDescriptor(mean, CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, CUDNN_NOT_PROPAGATE_NAN,
                                 SIDE, SIDE, 0, 0, SIDE, SIDE));

  Floats positive = IMAGE, means(CHANNELS);
  for (float &value : positive) value = std::fmax(value, 0.f);
  for (int i = 0; i < SIZE; i++) means[i / (SIDE * SIDE)] += IMAGE[i] / (SIDE * SIDE);
  in_rounds([&](int round) {
    float alpha = round, zero = 0;
    OK(cudnnConvolutionForward(handle, &alpha, whole, image, filter, filters, convolution, algorithm,
                               workspace, bytes, &zero, whole, output));
    result("convolution", take(output, SIZE), scaled(convolved(), round));
    OK(cudnnActivationForward(handle, relu, &alpha, whole, image, &zero, whole, output));
    result("activation", take(output, SIZE), scaled(positive, round));
    OK(cudnnPoolingForward(handle, mean, &alpha, whole, image, &zero, point, output));
    result("pooling", take(output, CHANNELS), scaled(means, round));

    // A tensor of doubles makes the scalar a double too.
    double factor = round + 0.1;
    put(doubles, {1, 2, 3, 4});
    OK(cudnnScaleTensor(handle, double_point, doubles, &factor));
    result("doubles", take(doubles, CHANNELS), {factor, 2 * factor, 3 * factor, 4 * factor});

    std::vector<int> shape(4);
    OK(cudnnGetConvolutionNdForwardOutputDim(convolution, whole, filter, 4, shape.data()));
    result("shape", shape, {1, CHANNELS, SIDE, SIDE});
  });
  cudnnStatus_t refused = cudnnSetTensor4dDescriptor(point, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, -1, 1, 1, 1);
  GIVES(refused != CUDNN_STATUS_SUCCESS, true);
  printf("a negative size: %s\n", cudnnGetErrorString(refused));
  for (auto each : {whole, point, double_point}) OK(cudnnDestroyTensorDescriptor(each));
  OK(cudnnDestroyPoolingDescriptor(mean));
  OK(cudnnDestroyActivationDescriptor(relu));
  OK(cudnnDestroyConvolutionDescriptor(convolution));
  OK(cudnnDestroyFilterDescriptor(filter));
  OK(cudnnDestroy(handle));
  return verdict();
}
