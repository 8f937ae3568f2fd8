#include "wrapper.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size;

// Programs may change their environment later.
__attribute__((constructor)) static void find_wrapper(void) {
  const char *name = getenv("GPUPOOL_MONITOR_SOCKET");
  // A leading zero byte makes the name abstract.
  if (name && strlen(name) < sizeof address.sun_path - 1)
    address_size = stpcpy(address.sun_path + 1, name) - (char *)&address;
}

// Anyone can take an abstract name once the wrapper has gone.
static bool is_own_user(int connection) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

int wrapper_ask(const char *question, size_t size) {
  static atomic_bool complained;
  int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  if (address_size &&
      TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, address_size)) == 0 &&
      is_own_user(connection) && TEMP_FAILURE_RETRY(send(connection, question, size, MSG_NOSIGNAL)) > 0)
    return connection;
  close(connection);
  if (!atomic_exchange(&complained, true))
    dprintf(
        STDERR_FILENO,
        "gpupool: this process is not part of a running session, so it has no GPUs to show. Start it with "
        "`gpupool run`, and let it keep the GPUPOOL_ variables of its environment.\n");
  return -1;
}

size_t wrapper_hear(int connection, char *packet, size_t room) {
  ssize_t size = TEMP_FAILURE_RETRY(recv(connection, packet, room - 1, 0));
  if (size < 0) size = 0;
  packet[size] = 0;
  return size;
}
