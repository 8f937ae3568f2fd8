// Has different results on all devices at once, and checks them all.
#include <vector>

#include "../programs/check.h"

__global__ void scale(int *values, int factor) { values[threadIdx.x] = values[threadIdx.x] * factor + 1; }

int main() {
  const int count = 256, bytes = count * sizeof(int);
  int devices;
  CHECK(cudaGetDeviceCount(&devices));
  std::vector<int *> on_device(devices);
  std::vector<int> values(count);
  for (int index = 0; index < count; index++) values[index] = index;
  for (int device = 0; device < devices; device++) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaMalloc(&on_device[device], bytes));
    CHECK(cudaMemcpy(on_device[device], values.data(), bytes, cudaMemcpyHostToDevice));
    scale<<<1, count>>>(on_device[device], device + 2);
    CHECK(cudaDeviceSynchronize());
  }
  checkpoint();
  for (int device = 0; device < devices; device++) {
    CHECK(cudaSetDevice(device));
    CHECK(cudaMemcpy(values.data(), on_device[device], bytes, cudaMemcpyDeviceToHost));
    for (int index = 0; index < count; index++) EXPECT(values[index] == index * (device + 2) + 1);
  }
  printf("right on %d devices\n", devices);
}
