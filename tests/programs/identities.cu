// Prints who each device is, before and after a checkpoint, and checks that threads keep their own device.
#include <thread>

#include "check.h"

__global__ void store(int *place, int value) { *place = value; }

void describe(int device) {
  cudaDeviceProp properties;
  cudaPointerAttributes attributes;
  int *place, found;
  CHECK(cudaSetDevice(device));
  std::thread([&] { CHECK(cudaGetDevice(&found)); }).join();
  EXPECT(found == 0);
  std::thread([] { CHECK(cudaSetDevice(0)); }).join();
  CHECK(cudaGetDevice(&found));
  EXPECT(found == device);
  CHECK(cudaMalloc(&place, sizeof *place));
  store<<<1, 1>>>(place, device + 10);
  CHECK(cudaMemcpy(&found, place, sizeof found, cudaMemcpyDeviceToHost));
  CHECK(cudaPointerGetAttributes(&attributes, place));
  EXPECT(found == device + 10 && attributes.device == device);
  CHECK(cudaGetDeviceProperties(&properties, device));
  for (unsigned char byte : properties.uuid.bytes) printf("%02x", byte);
  putchar(' ');
}

int main(int argument_count, char **) {
  for (int round = 0; round < argument_count; round++) {
    int count;
    if (round) checkpoint();
    cudaError_t error = cudaGetDeviceCount(&count);
    for (int device = 0; !error && device < count; device++) describe(device);
    if (!error) EXPECT_STATUS(cudaSetDevice(count), cudaErrorInvalidDevice);
    puts(cudaGetErrorName(error));
  }
}
