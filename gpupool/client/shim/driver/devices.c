// Facts about devices. The executor sends them all at once, when it starts.
#include <stdio.h>

#include "core/session.h"
#include "core/vgpu.h"

// The card has these, but their calls are not served. Saying so lets programs take their other path.
static const bool withheld[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = true,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = true,
    [CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS] = true,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = true,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = true,
    [CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH] = true,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = true,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = true,
    [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = true,
    [CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED] = true,
};

static CUresult facts_of(CUdevice device, const void *answer, DeviceFacts *facts) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (!answer) return CUDA_ERROR_INVALID_VALUE;
  ENTER(channel, vgpu);
  *facts = channel->facts;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  TRY(session_check());
  if (!count) return CUDA_ERROR_INVALID_VALUE;
  *count = session.vgpu_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  Vgpu *vgpu;
  TRY(vgpu_find(ordinal, &vgpu));
  if (!device) return CUDA_ERROR_INVALID_VALUE;
  *device = ordinal;
  return CUDA_SUCCESS;
}

static CUresult give_text(char *answer, int room, const char *text, int most) {
  if (room <= 0) return CUDA_ERROR_INVALID_VALUE;
  snprintf(answer, room, "%.*s", most, text);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int room, CUdevice device) {
  DeviceFacts facts;
  TRY(facts_of(device, name, &facts));
  return give_text(name, room, facts.name, sizeof facts.name);
}

CUresult cuDeviceGetPCIBusId(char *id, int room, CUdevice device) {
  DeviceFacts facts;
  TRY(facts_of(device, id, &facts));
  return give_text(id, room, facts.pci_bus_id, sizeof facts.pci_bus_id);
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  DeviceFacts facts;
  TRY(facts_of(device, uuid, &facts));
  *uuid = facts.uuid;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  DeviceFacts facts;
  TRY(facts_of(device, bytes, &facts));
  *bytes = facts.memory_total;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (!value || attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX) return CUDA_ERROR_INVALID_VALUE;
  ENTER(channel, vgpu);
  *value = withheld[attribute] ? 0 : channel->facts.attributes[attribute];
  return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
  TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

// vGPUs may lie on different nodes, or come to.
CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  TRY(vgpu_find(peer, &vgpu));
  if (!can) return CUDA_ERROR_INVALID_VALUE;
  *can = 0;
  return CUDA_SUCCESS;
}
