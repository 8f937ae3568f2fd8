// The module that displaced.cu loads twice.
__device__ int target = 5;
__device__ int *remembered;

extern "C" __global__ void remember(int **slot) { *(slot ? slot : &remembered) = &target; }
extern "C" __global__ void bump() { ++target; }
extern "C" __global__ void follow(int **slot, int *out) {
  *out = target + (slot ? **slot : remembered ? *remembered : target);
}
