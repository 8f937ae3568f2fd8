// Questions about devices, which need no context.
#include <string.h>

#include "runtime.h"

cudaError_t cudaGetDeviceCount(int *count) {
  REQUIRE(count ? cudaSuccess : cudaErrorInvalidValue);
  *count = 0;
  REQUIRE(cuInit(0));
  return report(cuDeviceGetCount(count));
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
  REQUIRE(cuInit(0));
  return report(cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int room, int device) {
  REQUIRE(cuInit(0));
  return report(cuDeviceGetPCIBusId(id, room, device));
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *id) {
  REQUIRE(cuInit(0));
  return report(cuDeviceGetByPCIBusId(device, id));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
  REQUIRE(cuInit(0));
  return report(cuDeviceCanAccessPeer(can, device, peer));
}

cudaError_t cudaDeviceGetP2PAttribute(int *value, cudaDeviceP2PAttr attribute, int device, int peer) {
  REQUIRE(cuInit(0));
  return report(cuDeviceGetP2PAttribute(value, (CUdevice_P2PAttribute)attribute, device, peer));
}

// A field that is left at zero asks for nothing, and so is met by all alike.
static int wishes_met(const cudaDeviceProp *found, const cudaDeviceProp *wanted) {
  bool recent =
      found->major > wanted->major || (found->major == wanted->major && found->minor >= wanted->minor);
  return recent + !strncmp(found->name, wanted->name, sizeof found->name) +
         (found->totalGlobalMem >= wanted->totalGlobalMem);
}

cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *wanted) {
  int count, most = -1;
  REQUIRE(device && wanted ? cudaGetDeviceCount(&count) : cudaErrorInvalidValue);
  for (int each = 0; each < count; each++) {
    cudaDeviceProp found;
    REQUIRE(cudaGetDeviceProperties(&found, each));
    if (wishes_met(&found, wanted) <= most) continue;
    most = wishes_met(&found, wanted);
    *device = each;
  }
  return cudaSuccess;
}
