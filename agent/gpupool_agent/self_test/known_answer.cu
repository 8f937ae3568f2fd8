// The self-test's kernel. probe.py works out the same answers with numpy.
constexpr unsigned BLOCK = 256;

extern "C" __global__ void known_answer(unsigned *answers, unsigned rounds) {
  __shared__ unsigned exchange[BLOCK];
  unsigned index = blockIdx.x * BLOCK + threadIdx.x;
  unsigned value = index;
  for (unsigned round = 0; round < rounds; round++) {
    value = (value ^ (value >> 15)) * 2654435761u + round;
    // Small enough to be exact, so that rounding plays no part.
    value += (unsigned)((float)(value & 1023) * (float)(value >> 22) + 1.0f);
  }
  exchange[threadIdx.x] = value;
  __syncthreads();
  answers[index] = exchange[BLOCK - 1 - threadIdx.x];
}
