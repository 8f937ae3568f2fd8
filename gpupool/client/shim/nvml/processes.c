// The session's own processes, by their ids on this machine.
#include <stdio.h>
#include <stdlib.h>

#include "questions.h"
#include "wrapper.h"

#define NO_MIG_INSTANCE 0xFFFFFFFF

// The answer is the number of processes, then the id of each and the bytes that it holds.
static nvmlReturn_t give_processes(char *answer, unsigned *count, void *processes, bool first_version) {
  REQUIRE(count);
  unsigned room = *count;
  *count = strtoul(answer, &answer, 10);
  if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  REQUIRE(processes || !*count);
  for (unsigned i = 0; i < *count; i++) {
    unsigned id = strtoul(answer, &answer, 10);
    unsigned long long held = strtoull(answer, &answer, 10);
    if (first_version)
      ((nvmlProcessInfo_v1_t *)processes)[i] = (nvmlProcessInfo_v1_t){id, held};
    else
      ((nvmlProcessInfo_t *)processes)[i] = (nvmlProcessInfo_t){id, held, NO_MIG_INSTANCE, NO_MIG_INSTANCE};
  }
  return NVML_SUCCESS;
}

static nvmlReturn_t list_computing(nvmlDevice_t device, unsigned *count, void *processes,
                                   bool first_version) {
  char *answer = malloc(MAX_PACKET);
  nvmlReturn_t status = answer ? ask_about(device, "processes", answer, MAX_PACKET) : NVML_ERROR_MEMORY;
  if (!status) status = give_processes(answer, count, processes, first_version);
  free(answer);
  return status;
}

// A session draws nothing, and uses no MPS server.
static nvmlReturn_t list_none(nvmlDevice_t device, unsigned *count, void *processes, bool first_version) {
  unsigned index;
  TRY(index_of(device, &index));
  return give_processes("0", count, processes, first_version);
}

#define THREE_VERSIONS(call, list)                                                                \
  nvmlReturn_t call(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v1_t *processes) {      \
    return list(device, count, processes, true);                                                  \
  }                                                                                               \
  nvmlReturn_t call##_v2(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v2_t *processes) { \
    return list(device, count, processes, false);                                                 \
  }                                                                                               \
  nvmlReturn_t call##_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *processes) {    \
    return list(device, count, processes, false);                                                 \
  }

THREE_VERSIONS(nvmlDeviceGetComputeRunningProcesses, list_computing)
THREE_VERSIONS(nvmlDeviceGetGraphicsRunningProcesses, list_none)
THREE_VERSIONS(nvmlDeviceGetMPSComputeRunningProcesses, list_none)

// A name that is too long is cut short.
nvmlReturn_t nvmlSystemGetProcessName(unsigned id, char *name, unsigned room) {
  char text[16], answer[4096];
  TRY(check_started());
  REQUIRE(name && room);
  snprintf(text, sizeof text, "%u", id);
  TRY(ask("process_name", text, answer, sizeof answer));
  snprintf(name, room, "%s", answer);
  return NVML_SUCCESS;
}
