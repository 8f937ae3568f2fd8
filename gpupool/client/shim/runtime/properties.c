// cudaDeviceProp is the driver's attributes under other names.
#include "properties.h"

#include <string.h>

#define FIELD(name, attribute) PROPERTY_FIELD(cudaDeviceProp, name, attribute)

static const PropertyField fields[] = {
#include "property_fields.h"
    FIELD(deviceNumaConfig, NUMA_CONFIG),
    FIELD(deviceNumaId, NUMA_ID),
    FIELD(mpsEnabled, MPS_ENABLED),
    FIELD(hostNumaId, HOST_NUMA_ID),
    FIELD(gpuPciDeviceID, GPU_PCI_DEVICE_ID),
    FIELD(gpuPciSubsystemID, GPU_PCI_SUBSYSTEM_ID),
    FIELD(hostNumaMultinodeIpcSupported, HOST_NUMA_MULTINODE_IPC_SUPPORTED),
    {0},
};

cudaError_t fill_properties(void *properties, size_t size, const PropertyField *field, int device) {
  cudaDeviceProp *head = properties;
  CUdevice checked;
  if (!properties) return report(cudaErrorInvalidValue);
  REQUIRE(cuInit(0));
  REQUIRE(cuDeviceGet(&checked, device));
  memset(properties, 0, size);
  REQUIRE(cuDeviceGetName(head->name, sizeof head->name, device));
  REQUIRE(cuDeviceGetUuid_v2((CUuuid *)&head->uuid, device));
  REQUIRE(cuDeviceTotalMem_v2(&head->totalGlobalMem, device));
  for (; field->size; field++) {
    int value;
    if (field->offset >= size) continue;
    REQUIRE(cuDeviceGetAttribute(&value, field->attribute, device));
    memcpy((char *)properties + field->offset, &(size_t){value}, field->size);
  }
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
  return fill_properties(properties, sizeof *properties, fields, device);
}
