// Keeps the destination's journal in step with this one. All of it needs the state's lock.
#pragma once
#include "journal.h"
#include "outbox.h"

// Starts from a destination that has nothing, or stops.
void objects_follow(bool follows);
// The calls that the destination has yet to make.
void objects_gather(Outbox *outbox, bool is_last);

// For the generated handlers, before a call destroys an object, and once it has.
void object_is_going(Object *object);
void object_has_gone(Object *object, const Record *record);
