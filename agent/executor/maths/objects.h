// The libraries' live objects, and the history of calls that would make them again.
//
// An object may have been built from others that have since been changed or destroyed. So each call keeps
// alive those calls that had made its arguments what they were, and a move replays all that are alive.
#pragma once
#include "ranges.h"
#include "records.h"

typedef struct Deed {
  struct Deed *older, *newer;
  unsigned users, need_count;
  struct Deed **needs;
  uint64_t times;       // that it was done in a row
  uint64_t times_sent;  // to the destination of the move that is under way
  bool is_rehearsal;
  uint64_t runs, drawn;    // of a generator so far: deeds, and a measure of what replaying them takes
  const char *spoiled_by;  // the call that left one of its arguments in a state that cannot be made again
  MathsCall *farewell;     // that destroyed what this created
  size_t size, farewell_size;
  MathsCall *call;
} Deed;

typedef struct {
  Range handle;
  void *real;
  CUgraphExec executable;  // of a recording, whose `real` is a graph
  Deed *creation, **settings;
  unsigned setting_count;
  const char *spoiled_by;
  char *lent;
} MathsObject;

extern Deed *oldest_deed;

// With one user, which is the caller.
Deed *deed_add(const MathsCall *call, size_t size, uint64_t times);
void deed_release(Deed *deed);
MathsObject *object_find(uint64_t handle);
// After a call has succeeded. `created` is what the library gave for a new object or a recording.
void objects_note(const MathsCall *call, size_t size, uint64_t times, void *created);
void object_remove(MathsObject *object);
// The call that has made a live object unfit to move, if one has.
const char *objects_spoiled_by(void);
bool is_draw(const MathsCall *call);
bool sets_stream(const Deed *deed);
