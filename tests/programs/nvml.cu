// NVML beside CUDA: the two agree about the device wherever it lies, and bad calls get NVML's codes.
// Runs three ways.
#include <dlfcn.h>
#include <nvml.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "check.h"

static void *library;
#define NVML(call) ((decltype(&call))dlsym(library, #call))
#define SHOW(what, call) printf("%s: %d\n", what, (int)(call))

static nvmlDevice_t device;

static void compare_with_cuda() {
  cudaDeviceProp properties;
  CHECK(cudaGetDeviceProperties(&properties, 0));
  char name[96], uuid[96], bus_id[32], digits[33], *end = digits;
  CHECK(NVML(nvmlDeviceGetName)(device, name, sizeof name));
  EXPECT(!strcmp(name, properties.name));

  CHECK(NVML(nvmlDeviceGetUUID)(device, uuid, sizeof uuid));
  for (char byte : properties.uuid.bytes) end += sprintf(end, "%02x", (unsigned char)byte);
  sprintf(name, "GPU-%.8s-%.4s-%.4s-%.4s-%.12s", digits, digits + 8, digits + 12, digits + 16, digits + 20);
  EXPECT(!strcmp(name, uuid));

  nvmlDevice_t by_uuid, by_bytes, by_bus;
  nvmlUUID_t bytes = {nvmlUUID_v1, NVML_UUID_TYPE_BINARY};
  memcpy(bytes.value.bytes, properties.uuid.bytes, sizeof bytes.value.bytes);
  CHECK(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, 0));
  CHECK(NVML(nvmlDeviceGetHandleByUUID)(uuid, &by_uuid));
  CHECK(NVML(nvmlDeviceGetHandleByUUIDV)(&bytes, &by_bytes));
  CHECK(NVML(nvmlDeviceGetHandleByPciBusId_v2)(bus_id, &by_bus));
  EXPECT(by_uuid == device && by_bytes == device && by_bus == device);

  nvmlPciInfo_t pci;
  CHECK(NVML(nvmlDeviceGetPciInfo_v3)(device, &pci));
  EXPECT(!strcasecmp(pci.busId + 4, bus_id) && (int)pci.bus == properties.pciBusID);

  int major, minor, version, cuda_version;
  CHECK(NVML(nvmlDeviceGetCudaComputeCapability)(device, &major, &minor));
  EXPECT(major == properties.major && minor == properties.minor);
  CHECK(NVML(nvmlSystemGetCudaDriverVersion_v2)(&version));
  CHECK(cudaDriverGetVersion(&cuda_version));
  EXPECT(version == cuda_version);

  nvmlMemory_t memory;
  nvmlMemory_v2_t parts = {nvmlMemory_v2};
  CHECK(NVML(nvmlDeviceGetMemoryInfo)(device, &memory));
  CHECK(NVML(nvmlDeviceGetMemoryInfo_v2)(device, &parts));
  EXPECT(memory.total == memory.used + memory.free && memory.total == parts.total);
  EXPECT(parts.total - parts.reserved == properties.totalGlobalMem && parts.used >= 32 << 20);
}

static void make_bad_calls() {
  nvmlDevice_t found;
  unsigned number = 0;
  char text[96];
  nvmlMemory_v2_t memory = {7};
  nvmlTemperature_t temperature = {7};
  SHOW("an index past the last", NVML(nvmlDeviceGetHandleByIndex_v2)(99, &found));
  SHOW("nowhere to put a handle", NVML(nvmlDeviceGetHandleByIndex_v2)(0, NULL));
  SHOW("another UUID", NVML(nvmlDeviceGetHandleByUUID)("GPU-00000000-1111-2222-3333-444444444444", &found));
  SHOW("not a UUID", NVML(nvmlDeviceGetHandleByUUID)("odd", &found));
  SHOW("another bus id", NVML(nvmlDeviceGetHandleByPciBusId_v2)("0000:FE:1F.0", &found));
  SHOW("not a bus id", NVML(nvmlDeviceGetHandleByPciBusId_v2)("what", &found));
  SHOW("no handle", NVML(nvmlDeviceGetName)(NULL, text, sizeof text));
  SHOW("no room for a name", NVML(nvmlDeviceGetName)(device, text, 3));
  SHOW("no room for a UUID", NVML(nvmlDeviceGetUUID)(device, text, 40));
  SHOW("no room for a version", NVML(nvmlSystemGetDriverVersion)(text, 2));
  SHOW("nowhere to put memory", NVML(nvmlDeviceGetMemoryInfo)(device, NULL));
  SHOW("memory of another version", NVML(nvmlDeviceGetMemoryInfo_v2)(device, &memory));
  SHOW("temperature of another version", NVML(nvmlDeviceGetTemperatureV)(device, &temperature));
  SHOW("no such clock", NVML(nvmlDeviceGetClockInfo)(device, (nvmlClockType_t)9, &number));
  SHOW("no room for processes", NVML(nvmlDeviceGetComputeRunningProcesses_v3)(device, &number, NULL));
  SHOW("no such process", NVML(nvmlSystemGetProcessName)(0x7FFFFFF0, text, sizeof text));
  for (int code = 0; code <= 31; code++) printf("%d: %s\n", code, NVML(nvmlErrorString)((nvmlReturn_t)code));
}

int main() {
  unsigned count;
  int cuda_count, status;
  EXPECT(library = dlopen("libnvidia-ml.so.1", RTLD_NOW));
  SHOW("count before the start", NVML(nvmlDeviceGetCount_v2)(&count));
  SHOW("shutdown before the start", NVML(nvmlShutdown)());
  SHOW("CUDA's version before the start", NVML(nvmlSystemGetCudaDriverVersion)(&status));
  CHECK(NVML(nvmlInit_v2)());
  CHECK(NVML(nvmlInit_v2)());
  CHECK(NVML(nvmlDeviceGetCount_v2)(&count));
  CHECK(NVML(nvmlDeviceGetHandleByIndex_v2)(0, &device));
  CHECK(cudaGetDeviceCount(&cuda_count));
  EXPECT((int)count == cuda_count);

  void *held;
  CHECK(cudaMalloc(&held, 32 << 20));
  compare_with_cuda();
  make_bad_calls();
  checkpoint();
  compare_with_cuda();

  if (fork() == 0) {
    nvmlMemory_t memory;
    _exit(NVML(nvmlInit_v2)() ?: NVML(nvmlDeviceGetHandleByIndex_v2)(0, &device) ?: NVML(nvmlDeviceGetMemoryInfo)(device, &memory));
  }
  EXPECT(wait(&status) > 0 && status == 0);
  for (int round = 0; round < 2; round++) {
    SHOW("shutdown", NVML(nvmlShutdown)());
    SHOW("count after it", NVML(nvmlDeviceGetCount_v2)(&count));
  }
  puts("ok");
}
