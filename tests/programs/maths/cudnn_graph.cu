// cuDNN's graph API: plans that outlive the descriptors they came from, and a scalar passed by value.
// Library: cudnn
#include <cuda_fp16.h>
#include <cudnn.h>

#include "convolution.h"

using Descriptor = cudnnBackendDescriptor_t;
using Numbers = std::vector<int64_t>;
using Name = cudnnBackendAttributeName_t;

cudnnHandle_t handle;
std::vector<Descriptor> sources;

struct Builder {
  Descriptor made;

  explicit Builder(cudnnBackendDescriptorType_t type) { CHECK(cudnnBackendCreateDescriptor(type, &made)); }

  template <class T>
  Builder &set(Name name, cudnnBackendAttributeType_t type, const T *values, int64_t count) {
    expect_status(cudnnBackendSetAttribute(made, name, type, count, values), 0, name,
                  "setting that attribute");
    return *this;
  }
  template <class T>
  Builder &set(Name name, cudnnBackendAttributeType_t type, T value) {
    return set(name, type, &value, 1);
  }
  Builder &numbers(Name name, const Numbers &values) {
    return set(name, CUDNN_TYPE_INT64, values.data(), values.size());
  }
  Builder &part(Name name, Descriptor value) { return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, value); }

  Descriptor source() {
    OK(cudnnBackendFinalize(made));
    sources.push_back(made);
    return made;
  }
};

Descriptor tensor(int64_t id, cudnnDataType_t type, const Numbers &shape, bool by_value = false) {
  Numbers strides(shape.size(), 1);
  for (size_t i = shape.size() - 1; i > 0; i--) strides[i - 1] = strides[i] * shape[i];
  return Builder(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
      .numbers(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, by_value)
      .source();
}

Descriptor convolution() {
  Descriptor settings =
      Builder(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
          .numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
          .numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {1, 1})
          .numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {1, 1})
          .numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
          .numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 1})
          .source();
  const Numbers image = {1, CHANNELS, SIDE, SIDE}, filters = {CHANNELS, CHANNELS, 3, 3};
  return Builder(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(1, CUDNN_DATA_FLOAT, image))
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(2, CUDNN_DATA_FLOAT, filters))
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensor(3, CUDNN_DATA_FLOAT, image))
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, settings)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.f)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.f)
      .source();
}

Descriptor addition_of_a_scalar() {
  Descriptor settings = Builder(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                            .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_ADD)
                            .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                            .source();
  const Numbers image = {CHANNELS, SIDE, SIDE};
  return Builder(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings)
      .part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, tensor(1, CUDNN_DATA_HALF, image))
      .part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor(2, CUDNN_DATA_FLOAT, {1, 1, 1}, true))
      .part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, tensor(3, CUDNN_DATA_HALF, image))
      .source();
}

struct Plan {
  Descriptor plan = nullptr, configuration = nullptr;
  void *workspace = nullptr;

  // Like PyTorch, it keeps only the plan and its engine's configuration.
  explicit Plan(Descriptor operation) {
    Descriptor graph = Builder(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                           .part(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
                           .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
                           .source();
    for (auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK})
      if (!plan) choose(graph, mode);
    for (; !sources.empty(); sources.pop_back()) OK(cudnnBackendDestroyDescriptor(sources.back()));
    int64_t count, bytes = 0;
    OK(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count,
                                &bytes));
    workspace = allocate(bytes);
  }

  void choose(Descriptor graph, cudnnBackendHeurMode_t mode) {
    Descriptor heuristic = Builder(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                               .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                               .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                               .source();
    int64_t count = 0;
    OK(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0,
                                &count, nullptr));
    if (!count) return;
    std::vector<Descriptor> choices(count);
    for (Descriptor &choice : choices) choice = Builder(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).made;
    OK(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                count, &count, choices.data()));
    for (int64_t i = 0; i < count && !plan; i++) {
      Builder tried(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      tried.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, choices[i])
          .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
      if (cudnnBackendFinalize(tried.made) == CUDNN_STATUS_SUCCESS)
        plan = tried.made, configuration = choices[i];
      else
        sources.push_back(tried.made);
    }
    for (Descriptor choice : choices)
      if (choice != configuration) sources.push_back(choice);
  }

  Descriptor pack(std::vector<void *> pointers) {
    return Builder(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.data(), 3)
        .numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {1, 2, 3})
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .source();
  }
};

int main() {
  CHECK(cudnnCreate(&handle));
  Plan convolve(convolution()), add(addition_of_a_scalar());
  float *image = upload(IMAGE), *filters = upload(FILTERS), *output = upload(Floats(SIZE)), scalar = 0;
  __half *halves = upload(std::vector<__half>(IMAGE.begin(), IMAGE.end())), *sums = allocate<__half>(SIZE);
  Descriptor kept_pack = add.pack({halves, &scalar, sums});

  auto add_scalar = [&](const char *name, Descriptor pack, float value) {
    scalar = value;
    OK(cudnnBackendExecute(handle, add.plan, pack));
    scalar = -100;
    Floats wanted = IMAGE;
    for (float &each : wanted) each += value;
    std::vector<__half> found = take(sums, SIZE);
    result(name, Floats(found.begin(), found.end()), wanted);
  };
  in_rounds([&](int round) {
    OK(cudnnBackendExecute(handle, convolve.plan, convolve.pack({image, filters, output})));
    Floats found = take(output, SIZE);
    for (float &each : found) each = std::lround(each);  // not every engine is exact
    result("convolution", found, convolved());
    add_scalar("scalar, new pack", add.pack({halves, &scalar, sums}), round);
    add_scalar("scalar, kept pack", kept_pack, round + 10);
    add_scalar("scalar, kept pack", kept_pack, round + 20);
  });
  for (Descriptor each : sources) OK(cudnnBackendDestroyDescriptor(each));
  for (Descriptor each : {convolve.plan, convolve.configuration, add.plan, add.configuration})
    OK(cudnnBackendDestroyDescriptor(each));
  OK(cudnnDestroy(handle));
  return verdict();
}
