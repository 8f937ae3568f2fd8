#include "questions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wrapper.h"

nvmlReturn_t ask(const char *verb, const char *argument, char *answer, size_t room) {
  char question[256];
  size_t size = snprintf(question, sizeof question, "%s%c%s", verb, 0, argument);
  REQUIRE(size < sizeof question);
  int connection = wrapper_ask(question, size);
  if (connection < 0) return NVML_ERROR_DRIVER_NOT_LOADED;
  size = wrapper_hear(connection, answer, room);
  close(connection);
  // The status, a space, and the rest.
  char *rest = strchr(answer, ' ');
  if (!rest) return NVML_ERROR_UNKNOWN;
  nvmlReturn_t status = atoi(answer);
  memmove(answer, rest + 1, answer + size - rest);
  return status;
}

nvmlReturn_t ask_about(nvmlDevice_t device, const char *reading, char *answer, size_t room) {
  unsigned index;
  char argument[96];
  TRY(index_of(device, &index));
  snprintf(argument, sizeof argument, "%u %s", index, reading);
  return ask("read", argument, answer, room);
}

nvmlReturn_t read_numbers(nvmlDevice_t device, const char *reading, long long *numbers, int count) {
  char answer[256], *next = answer;
  TRY(ask_about(device, reading, answer, sizeof answer));
  for (int i = 0; i < count; i++) numbers[i] = strtoll(next, &next, 10);
  return NVML_SUCCESS;
}

nvmlReturn_t give_text(char *buffer, unsigned room, const char *text) {
  REQUIRE(buffer);
  if (strlen(text) >= room) return NVML_ERROR_INSUFFICIENT_SIZE;
  strcpy(buffer, text);
  return NVML_SUCCESS;
}
