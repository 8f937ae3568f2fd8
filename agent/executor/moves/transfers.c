#include "transfers.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "arrival.h"
#include "conversation.h"
#include "departure.h"
#include "driver.h"
#include "memory.h"
#include "packets.h"
#include "process.h"
#include "survey.h"
#include "uploads.h"

// Longer than an agent gives the destination to get ready.
#define PLAYER_PATIENCE_MS 300000

typedef struct {
  char words[48];
  int descriptors[MAX_DESCRIPTORS], count;
} Command;

static bool hear(int agent, Command *command) {
  *command = (Command){.count = 0};
  return packet_receive(agent, command->words, sizeof command->words - 1, command->descriptors,
                        &command->count) > 0;
}

static bool is(const Command *command, const char *word, int descriptors) {
  return !strcmp(command->words, word) && command->count == descriptors;
}

static void receive(int agent, int ring, int lifeline) {
  Connection source = {0};
  if (!ring_open(&source.ring, ring, lifeline)) return;
  arrival_begin();
  Pipe *uploads = &source.ring.pipes[PIPE_UPLOADS];
  CUresult result = pipe_pin(uploads) ?: survey_prepare();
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

static void answer(CUresult result, Round round) {
  if (departure_explain(result))
    dprintf(departure.agent, "failed %s", departure.reason);
  else
    dprintf(departure.agent, "sent %lu %lu %lu %lu %lu %lu %lu %d", departure.bytes_sent, round.due,
            round.changed, round.unhashed, round.objects_ns, round.survey_ns, round.sending_ns,
            departure.is_anchored ? options.window + 1 : 0);
}

static void depart(int agent, Caller *destination, ParkedFile *file, CUresult (*finish)(void)) {
  CUresult result = departure_begin(agent, destination, file);
  if (!result && !file) result = pipe_pin(&destination->ring.pipes[PIPE_UPLOADS]);
  if (result)
    answer(result, (Round){0});
  else
    dprintf(agent, "ready");
  uint64_t most_bytes;
  for (Command command; !result && hear(agent, &command);) {
    Round round;
    if (is(&command, "finish", 0)) answer(finish(), (Round){0});
    if (file || sscanf(command.words, "round %lu", &most_bytes) != 1) break;
    result = departure_round(most_bytes, &round);
    answer(result, round);
  }
  departure_end();
}

static void send_away(int agent, int ring, int lifeline) {
  Caller destination;
  if (!caller_open(&destination, ring, lifeline, departure_hear)) return;
  depart(agent, &destination, NULL, departure_finish);
  // Tidying up would take the GPU and the cores from the switch.
  poll(&(struct pollfd){.fd = agent}, 1, -1);
  ring_close(&destination.ring);
  pipe_unpin(&destination.ring.pipes[PIPE_UPLOADS]);
  ring_unmap(&destination.ring);
}

static CUresult finish_parking(void) { return departure_finish() ?: parked_complete(departure.file); }

static CUresult finish_parking_unheard(void) {
  return conversation_settle() ?: departure_finish() ?: conversation_send() ?: parked_complete(departure.file);
}

static void park(int agent, int descriptor, bool is_silent, uint64_t silence_ms) {
  ParkedFile file;
  if (!parked_open(&file, descriptor)) return;
  if (is_silent && !conversation_freeze(silence_ms)) {
    dprintf(agent, "failed its link is not silent");
    return parked_close(&file);
  }
  if (arrival_is_unfinished() || options.resumes) fatal("its client fell silent before its vGPU had arrived");
  depart(agent, &file.caller, &file, is_silent ? finish_parking_unheard : finish_parking);
  parked_close(&file);
  if (!is_silent) return;
  poll(&(struct pollfd){.fd = agent}, 1, -1);  // the agent ends this process if it keeps the file
  conversation_thaw();
}

void transfer_serve(void *argument) {
  int agent = (intptr_t)argument;
  uint64_t silence_ms;
  Command command;
  if (hear(agent, &command)) {
    const int *given = command.descriptors;
    if (is(&command, "receive", 2)) receive(agent, given[0], given[1]);
    if (is(&command, "send", 2)) send_away(agent, given[0], given[1]);
    if (is(&command, "park", 1)) park(agent, given[0], false, 0);
    if (command.count == 1 && sscanf(command.words, "silent %lu", &silence_ms) == 1)
      park(agent, given[0], true, silence_ms);
  }
  close(agent);
}

void transfer_play_parked(void) {
  Caller destination;
  Command command;
  bool is_called = poll(&(struct pollfd){options.commands, POLLIN, 0}, 1, PLAYER_PATIENCE_MS) > 0;
  int agent = is_called ? accept(options.commands, NULL, NULL) : -1;
  if (!hear(agent, &command) || !is(&command, "send", 2) ||
      !caller_open(&destination, command.descriptors[0], command.descriptors[1], departure_hear))
    _exit(1);
  departure = (Departure){&destination, .agent = agent};
  dprintf(agent, "ready");
  if (hear(agent, &command) && is(&command, "finish", 0))
    answer(parked_play(options.parked, options.trial), (Round){0});
  poll(&(struct pollfd){.fd = agent}, 1, -1);
  _exit(0);
}
