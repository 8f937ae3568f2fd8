// What a program learns about its device, and settings that must outlast a move.
// Runs three ways.
#include <cstring>

#include "check.h"

__global__ void __launch_bounds__(128) use_shared(int *out) {
  __shared__ int fixed[64];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x] = dynamic[15000 - threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = fixed[63 - threadIdx.x] + dynamic[15000 - threadIdx.x];
}

int main() {
  int count, device, value;
  CHECK(cudaGetDeviceCount(&count));
  CHECK(cudaGetDevice(&device));
  EXPECT(count == 1 && device == 0);
  EXPECT_STATUS(cudaSetDevice(count), cudaErrorInvalidDevice);
  EXPECT_STATUS(cudaGetLastError(), cudaErrorInvalidDevice);

  cudaDeviceProp p;
  CHECK(cudaGetDeviceProperties(&p, 0));
  CHECK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
  EXPECT(p.warpSize == 32 && p.maxThreadsPerBlock == 1024 && p.maxGridSize[1] == 65535 &&
         p.maxThreadsDim[2] == 64);
  EXPECT(value > 0 && value == p.multiProcessorCount && p.sharedMemPerBlock == 48 << 10 &&
         p.unifiedAddressing);
  printf("%s %d.%d: %zu bytes, %d processors, %d registers, %zu shared, %d of L2, textures to %d\n", p.name,
         p.major, p.minor, p.totalGlobalMem, p.multiProcessorCount, p.regsPerMultiprocessor,
         p.sharedMemPerBlockOptin, p.l2CacheSize, p.maxTexture2D[1]);
  size_t available, total;
  CHECK(cudaMemGetInfo(&available, &total));
  EXPECT(total == p.totalGlobalMem && available > 0 && available <= total);

  const int shared_bytes = 15001 * sizeof(int);
  int *out, sums[64];
  CHECK(cudaMalloc(&out, sizeof sums));
  size_t stack, usual_stack;
  CHECK(cudaDeviceGetLimit(&usual_stack, cudaLimitStackSize));
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  CHECK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  checkpoint();

  cudaFuncAttributes attributes;
  CHECK(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
  CHECK(cudaFuncGetAttributes(&attributes, use_shared));
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&value, use_shared, 64, shared_bytes));
  EXPECT(stack == 4096 && value > 0);
  EXPECT(attributes.maxThreadsPerBlock == 128 && attributes.sharedSizeBytes == 256);
  EXPECT(attributes.maxDynamicSharedSizeBytes == shared_bytes);
  use_shared<<<1, 64, shared_bytes>>>(out);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(sums, out, sizeof sums, cudaMemcpyDeviceToHost));
  for (int sum : sums) EXPECT(sum == 63);

  CHECK(cudaDeviceReset());
  checkpoint();
  CHECK(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
  EXPECT(stack == usual_stack);
  EXPECT_STATUS(cudaFree(out), cudaErrorInvalidValue);
  CHECK(cudaMalloc(&out, sizeof sums));
  CHECK(cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  use_shared<<<1, 64, shared_bytes>>>(out);
  CHECK(cudaMemcpy(sums, out, sizeof sums, cudaMemcpyDeviceToHost));
  EXPECT(sums[7] == 63);
  puts("ok");
}
