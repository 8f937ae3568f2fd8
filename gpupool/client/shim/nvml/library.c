// Starting and stopping, versions, and the answer of the calls that are not served.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "questions.h"

static atomic_uint starts, vgpu_count;

nvmlReturn_t nvmlInit_v2(void) {
  char answer[32];
  TRY(ask("count", "", answer, sizeof answer));
  vgpu_count = atoi(answer);
  starts++;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit(void) { return nvmlInit_v2(); }

// The flags only excuse a lack of GPUs, and a session has some.
nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
  (void)flags;
  return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void) {
  unsigned before = starts;
  while (before && !atomic_compare_exchange_weak(&starts, &before, before - 1)) continue;
  return before ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t check_started(void) { return starts ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED; }

// A handle is the address of one of these. It stands for the vGPU, wherever that is moved.
static char handles[256];

nvmlReturn_t index_of(nvmlDevice_t device, unsigned *index) {
  uintptr_t offset = (uintptr_t)device - (uintptr_t)handles;
  TRY(check_started());
  REQUIRE(offset < vgpu_count && index);
  *index = offset;
  return NVML_SUCCESS;
}

nvmlReturn_t handle_of(unsigned index, nvmlDevice_t *device) {
  TRY(check_started());
  REQUIRE(index < vgpu_count && device);
  *device = (nvmlDevice_t)&handles[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
  TRY(check_started());
  REQUIRE(count);
  *count = vgpu_count;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count) { return nvmlDeviceGetCount_v2(count); }

static nvmlReturn_t give_version(const char *part, char *version, unsigned room) {
  char answer[96];
  TRY(ask("version", part, answer, sizeof answer));
  return give_text(version, room, answer);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned room) {
  TRY(check_started());
  return give_version("driver", version, room);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned room) {
  return give_version("nvml", version, room);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) {
  char answer[32];
  REQUIRE(version);
  TRY(give_version("cuda", answer, sizeof answer));
  *version = atoi(answer);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
  TRY(check_started());
  return nvmlSystemGetCudaDriverVersion_v2(version);
}

// "Not supported" is an everyday answer to a reading, and monitors ask for dozens, so those go unnamed.
int refuse_call(const char *call, atomic_bool *named) {
  if (!strcmp(call, "nvmlInternalGetExportTable")) {
    if (!atomic_exchange(named, true))
      dprintf(STDERR_FILENO,
              "gpupool: NVML's private table, which NVIDIA's own nvidia-smi needs, is not served. "
              "Use the nvidia-smi that is first on the session's PATH.\n");
    return NVML_ERROR_NOT_SUPPORTED;
  }
  TRY(check_started());
  if (!strstr(call, "Get") && !strstr(call, "Query") && !atomic_exchange(named, true))
    dprintf(STDERR_FILENO,
            "gpupool: %s is not served, so the program gets \"not supported\". "
            "A session can only read its GPUs' state; their settings are up to the node's operator.\n",
            call);
  return NVML_ERROR_NOT_SUPPORTED;
}
