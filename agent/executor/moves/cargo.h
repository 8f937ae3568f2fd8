// The memory that a departure carries, page by page: blocks, and the variables of modules.
//
// It is the departing thread's own, and is read without the state's lock. So the program's thread withdraws
// an object's cargo before it frees the memory.
#pragma once
#include "journal.h"
#include "senders.h"
#include "survey.h"

typedef struct {
  Digest ours, theirs;  // as last surveyed, here and at the destination
  bool is_surveyed;
  bool is_unsure;  // `theirs` must be asked for
  bool is_unused;
} Page;

typedef struct {
  Range here;
  uint64_t there;  // the address or alias by which the destination knows it
  Page *pages;     // null if it keeps what the destination's loader put in it
  char *name;      // of a variable
  bool has_twins;  // constants of the same name, from other linked files
} Region;

typedef struct Cargo {
  Object *_Atomic object;  // null once withdrawn, which takes the reading lock
  ObjectId id;
  Record *image;  // of a module whose variables are yet to be listed
  Region *regions;
  char **heap_users;  // a module's kernels that could use malloc
  size_t region_count, heap_user_count;
  struct Cargo *next;
} Cargo;

extern Cargo *first_cargo;

#define EACH_REGION(cargo, region)                                                                        \
  for (Cargo *cargo = first_cargo; cargo; cargo = cargo->next)                                            \
    for (Region *region = cargo->regions; cargo->object && region < cargo->regions + cargo->region_count; \
         region++)

static inline bool is_staging(const Object *object) { return object->creation->call == CALL_gpTakeStaging; }

// `is_new` if the destination has zeros there.
Region *cargo_add_region(Cargo *cargo, Range here, uint64_t there, bool is_new);

// These need the state's lock.
void cargo_update(bool is_last);
void cargo_withdraw(Object *object);
void cargo_clear(void);
