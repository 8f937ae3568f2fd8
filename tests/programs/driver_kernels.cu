// The module that driver.cu loads, as PTX and as a fatbin.
__device__ int launches;
__constant__ int factor = 1;

struct Span {
  char tag;
  int *values;
  short count;
};

extern "C" __global__ void scale(char offset, Span span, double extra) {
  if (threadIdx.x < span.count)
    span.values[threadIdx.x] = span.values[threadIdx.x] * factor + offset + span.tag + extra;
  if (threadIdx.x == 0) launches++;
}
