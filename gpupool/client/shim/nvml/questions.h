// How NVML's calls get their answers. client/monitoring/nvml.py gives them.
#pragma once
#include <stdbool.h>

#include "nvml_abi.h"

#define TRY(call)                  \
  do {                             \
    nvmlReturn_t status_ = (call); \
    if (status_) return status_;   \
  } while (0)

#define REQUIRE(condition) TRY((condition) ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT)
// The first field of a versioned struct.
#define STRUCT_VERSION(type, version) (sizeof(type) | (version) << 24)

nvmlReturn_t check_started(void);
nvmlReturn_t index_of(nvmlDevice_t device, unsigned *index);
nvmlReturn_t handle_of(unsigned index, nvmlDevice_t *device);

// A question is a verb and one argument. On success `answer` holds text.
nvmlReturn_t ask(const char *verb, const char *argument, char *answer, size_t room);
nvmlReturn_t ask_about(nvmlDevice_t device, const char *reading, char *answer, size_t room);
// A reading that is made of `count` numbers.
nvmlReturn_t read_numbers(nvmlDevice_t device, const char *reading, long long *numbers, int count);
nvmlReturn_t give_text(char *buffer, unsigned room, const char *text);
