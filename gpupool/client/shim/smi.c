// The session's `nvidia-smi`. It hands its arguments to the wrapper, and prints what that answers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nvml/wrapper.h"

// The exit statuses are those of NVIDIA's command.
enum { BAD_ARGUMENT = 2, NO_DRIVER = 9, OTHER_FAILURE = 255 };

int main(int count, char **arguments) {
  static char packet[MAX_PACKET] = "smi";
  size_t size = strlen(packet);
  for (int i = 1; i < count; i++) {
    if (size + 1 + strlen(arguments[i]) >= sizeof packet) {
      fputs("gpupool: nvidia-smi's arguments are too long. Ask for less at once.\n", stderr);
      return BAD_ARGUMENT;
    }
    size = stpcpy(packet + size + 1, arguments[i]) - packet;
  }
  int connection = wrapper_ask(packet, size);
  if (connection < 0) return NO_DRIVER;
  // A packet's first byte says what the rest is: output, an error's text or the exit status.
  while (wrapper_hear(connection, packet, sizeof packet)) {
    if (*packet == 'x') return atoi(packet + 1);
    FILE *stream = *packet == 'o' ? stdout : stderr;
    if (fputs(packet + 1, stream) < 0 || fflush(stream)) return OTHER_FAILURE;
  }
  fputs("gpupool: the session has ended, so it has no GPUs to show.\n", stderr);
  return NO_DRIVER;
}
