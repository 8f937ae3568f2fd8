#include "transfers.h"

#include <string.h>
#include <unistd.h>

#include "departure.h"
#include "dispatch.h"
#include "driver.h"
#include "memory.h"
#include "packets.h"
#include "survey.h"
#include "uploads.h"
#include "variables.h"

static void receive(int agent, int ring, int lifeline) {
  Connection source = {0};
  if (!ring_open(&source.ring, ring, lifeline)) return;
  Pipe *uploads = &source.ring.pipes[PIPE_UPLOADS];
  CUresult result = pipe_pin(uploads);
  if (!result) result = survey_prepare();
  if (result) {
    dprintf(agent, "failed the destination could not get ready (%s)", error_name(result));
  } else {
    dprintf(agent, "ready");
    dispatch_all(&source);
    uploads_finish();
  }
  pipe_unpin(uploads);
  ring_unmap(&source.ring);
}

static void log_note(int descriptor, const char *text, size_t size) {
  dprintf(descriptor, "the destination of a move said: %.*s", (int)size, text);
}

static void send_away(int agent, int ring, int lifeline) {
  Departure departure = {0};
  if (!caller_open(&departure.destination, ring, lifeline, log_note)) return;
  char command[8] = "";
  if (departure_prepare(&departure) == CUDA_SUCCESS) {
    dprintf(agent, "ready");
    bool told_to_run = read(agent, command, sizeof command - 1) > 0 && !strcmp(command, "run");
    if (told_to_run && departure_send(&departure) == CUDA_SUCCESS)
      dprintf(agent, "sent %lu", departure.bytes_sent);
  }
  if (*departure.reason) dprintf(agent, "failed %s", departure.reason);
  lister_stop(&departure);
  ring_close(&departure.destination.ring);
  pipe_unpin(&departure.destination.ring.pipes[PIPE_UPLOADS]);
  ring_unmap(&departure.destination.ring);
}

void transfer_serve(void *argument) {
  int agent = (intptr_t)argument, descriptors[MAX_DESCRIPTORS], count;
  char command[16] = "";
  if (packet_receive(agent, command, sizeof command - 1, descriptors, &count) > 0 && count == 2)
    (strcmp(command, "send") ? receive : send_away)(agent, descriptors[0], descriptors[1]);
  close(agent);
}
