// cuFFT: a plan that owns its work area, and one for a batch with gaps, on a stream.
// Library: cufft
#include <cufft.h>

#include <complex>

#include "maths.h"

constexpr int N = 30, BINS = N / 2 + 1, BATCH = 3;

// The first `bins` of the transform, as pairs of floats.
Floats transform(const float *values, int stride, bool is_complex, int bins) {
  Floats pairs;
  for (int bin = 0; bin < bins; bin++) {
    std::complex<double> sum;
    for (int i = 0; i < N; i++)
      sum += std::complex<double>(values[i * stride], is_complex ? values[i * stride + 1] : 0) *
             std::polar(1., -2 * M_PI * bin * i / N);
    pairs.insert(pairs.end(), {(float)sum.real(), (float)sum.imag()});
  }
  return pairs;
}

int main() {
  float *input = allocate<float>(2 * N * BATCH), *output = allocate<float>(2 * N * BATCH);
  cufftHandle single, many;
  CHECK(cufftPlan1d(&single, N, CUFFT_C2C, 1));
  int size = N, input_extent = N, output_extent = BINS;
  CHECK(cufftPlanMany(&many, 1, &size, &input_extent, 2, 2 * N, &output_extent, 1, BINS, CUFFT_R2C, BATCH));
  size = input_extent = output_extent = 0;  // a move must not read these again
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  OK(cufftSetStream(many, stream));

  in_rounds([&](int round) {
    Floats values = pattern(2 * N * BATCH, round), wanted;
    put(input, values);
    OK(cufftExecC2C(single, (cufftComplex *)input, (cufftComplex *)output, CUFFT_FORWARD));
    OK(cufftExecC2C(single, (cufftComplex *)output, (cufftComplex *)input, CUFFT_INVERSE));
    result("forward", take(output, 2 * N), transform(values.data(), 2, true, N));
    result("inverse", take(input, 2 * N), scaled(Floats(values.begin(), values.begin() + 2 * N), N));

    put(input, values);
    OK(cufftExecR2C(many, input, (cufftComplex *)output));
    for (int i = 0; i < BATCH; i++)
      for (float value : transform(&values[i * 2 * N], 2, false, BINS)) wanted.push_back(value);
    result("many", take(output, wanted.size()), wanted);
  });
  OK(cufftDestroy(single));
  OK(cufftDestroy(many));
  return verdict();
}
