// A move, from the side of the executor that the vGPU leaves. It calls the new executor as a shim would, or
// writes the same calls to a file. It changes nothing here, so a move that fails leaves the program as it
// was.
//
// Each round sends what the destination lacks. All but the last run beside the program.
#pragma once
#include "outbox.h"
#include "parked.h"

typedef struct {
  uint64_t due;       // bytes that differed from the destination's as the round began
  uint64_t changed;   // that the program had changed since the round before
  uint64_t unhashed;  // that only the last round sends
  uint64_t objects_ns, survey_ns, sending_ns;
} Round;

typedef struct {
  Caller *destination;
  ParkedFile *file;  // if that is the destination
  int agent;
  Digest key;
  uint64_t bytes_sent, bytes_due;
  bool is_anchored;  // it can arrive only where some variables or functions lie as they do here
  char reason[MAX_REASON];
} Departure;

// There is one at a time.
extern Departure departure;

// Waits for an earlier one to end. Whatever it returns, `departure_end` must follow.
CUresult departure_begin(int agent, Caller *destination, ParkedFile *file);
CUresult departure_round(uint64_t most_bytes, Round *round);
// While the program is paused and its GPU is idle. Both may change if the move is given up meanwhile.
CUresult departure_finish(void);
void departure_end(void);

// Gives the reason, unless there is one, and returns an error.
CUresult refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Makes sure that a failure has a reason.
CUresult departure_explain(CUresult result);
// Takes the destination's notes, among them its reason to refuse.
void departure_hear(int descriptor, const char *text, size_t size);

// Pinned room for the bytes of an upload that has been announced. It is empty if the destination is gone.
Span departure_room(size_t wanted);
CUresult departure_advance(size_t size);
// Sends the bytes that would otherwise wait for more to follow them.
void departure_flush(void);
