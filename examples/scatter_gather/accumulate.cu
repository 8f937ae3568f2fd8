// Adds a task's values, times its factor, to the sums, and leaves the new sums in their place.
__global__ void accumulate(unsigned *values, unsigned *sums, unsigned factor, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = sums[i] += values[i] * factor;
}
