// What the two ends of a move say to each other.
#pragma once

#define MOVE_PAGE (64 << 10)
#define PAGES_IN_A_BATCH 16384
#define MAX_HASH_BYTES (PAGES_IN_A_BATCH * sizeof(Digest))
// Fewer than fill the calls pipe, whose reader may be waiting for bytes that are held back.
#define RUNS_BETWEEN_FLUSHES 1024

// In place of a note's file descriptor: its text is why the destination gives up.
#define NOTE_OF_REFUSAL 3
#define MAX_REASON 400
#define CODE_ADDRESSES "it was built with -rdc or -G, and has pointers to device functions that %s"
// gpupool/client/moves/resume.py knows it by these words.
#define DAMAGED_FILE "its parked state is damaged"

// The destination has an object for each variable until the vGPU has arrived. The shim's numbers end here.
#define FIRST_CARRIED_VARIABLE MAX_OBJECTS

typedef enum { ANCHOR_TWINS, ANCHOR_INSIDE, ANCHOR_AT_END, ANCHOR_NONE } AnchorReason;

// A variable that must lie where it did.
typedef struct {
  ObjectId variable;
  AnchorReason reason;
  uint64_t address;
} Anchor;

typedef struct {
  uint64_t of[4];  // each pipe
} RingPositions;
