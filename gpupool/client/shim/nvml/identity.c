// Finding a device, and what it is.
#include <stdio.h>
#include <stdlib.h>

#include "questions.h"

#define UUID_BYTES 16

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
  return handle_of(index, device);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
  return handle_of(index, device);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) { return index_of(device, index); }

static nvmlReturn_t find(const char *verb, const char *name, nvmlDevice_t *device) {
  char index[32];
  TRY(check_started());
  REQUIRE(name && device);
  TRY(ask(verb, name, index, sizeof index));
  return handle_of(atoi(index), device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
  return find("find_uuid", uuid, device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUIDV(const nvmlUUID_t *uuid, nvmlDevice_t *device) {
  char text[sizeof uuid->value.str + 1], *end = text;
  TRY(check_started());
  REQUIRE(uuid);
  if (uuid->version != STRUCT_VERSION(*uuid, 1)) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  if (uuid->type == NVML_UUID_TYPE_ASCII) {
    snprintf(text, sizeof text, "%.*s", (int)sizeof uuid->value.str, uuid->value.str);
  } else {
    REQUIRE(uuid->type == NVML_UUID_TYPE_BINARY);
    for (int i = 0; i < UUID_BYTES; i++) end += sprintf(end, "%02x", uuid->value.bytes[i]);
  }
  return find("find_uuid", text, device);
}

nvmlReturn_t nvmlDeviceGetHandleBySerial(const char *serial, nvmlDevice_t *device) {
  return find("find_serial", serial, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device) {
  return find("find_bus_id", id, device);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId(const char *id, nvmlDevice_t *device) {
  return nvmlDeviceGetHandleByPciBusId_v2(id, device);
}

#define TEXT(call, reading)                                           \
  nvmlReturn_t call(nvmlDevice_t device, char *text, unsigned room) { \
    char answer[128];                                                 \
    TRY(ask_about(device, reading, answer, sizeof answer));           \
    return give_text(text, room, answer);                             \
  }

TEXT(nvmlDeviceGetName, "name")
TEXT(nvmlDeviceGetUUID, "uuid")
TEXT(nvmlDeviceGetSerial, "serial")
TEXT(nvmlDeviceGetVbiosVersion, "vbios_version")

// Before the third version the struct ended ahead of `busId`, so this leaves that field alone.
nvmlReturn_t nvmlDeviceGetPciInfo_v2(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  long long numbers[5];
  TRY(read_numbers(device, "pci", numbers, 5));
  REQUIRE(pci);
  pci->domain = numbers[0];
  pci->bus = numbers[1];
  pci->device = numbers[2];
  pci->pciDeviceId = numbers[3];
  pci->pciSubSystemId = numbers[4];
  snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "%04X:%02X:%02X.0", (uint16_t)pci->domain,
           (uint8_t)pci->bus, (uint8_t)pci->device);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  return nvmlDeviceGetPciInfo_v2(device, pci);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  TRY(nvmlDeviceGetPciInfo_v2(device, pci));
  snprintf(pci->busId, sizeof pci->busId, "%08X:%02X:%02X.0", pci->domain, pci->bus, pci->device);
  return NVML_SUCCESS;
}

// A vGPU is not a MIG device, and has none.
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count) {
  TRY(index_of(device, count));
  *count = 0;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_mig) {
  return nvmlDeviceGetMaxMigDeviceCount(device, is_mig);
}
