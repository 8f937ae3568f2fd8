// Inputs for link_files.cu. A macro says which one this is.
#if defined(KERNEL)
__device__ int from_object(), from_library();
extern "C" __global__ void run(int *out) { *out = from_object() + from_library(); }
#elif defined(OBJECT)
static __device__ int calls;
__device__ int from_object() { return ++calls; }
#elif defined(LIBRARY)
static __device__ int calls = 4;
__device__ int from_library() { return 10 * ++calls; }
#elif defined(UNUSED)
__device__ int nowhere();
__device__ int unused() { return nowhere(); }
#elif defined(NESTED)
__device__ int launches;
__global__ void child(int *out) { *out = 7 * ++launches; }
extern "C" __global__ void run(int *out) { child<<<1, 1>>>(out); }
#endif
