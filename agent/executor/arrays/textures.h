// Texture and surface objects. Kernels read their handles, so these are the driver's own values, and a
// move must get the same ones again.
#pragma once
#include "journal.h"
#include "senders.h"

// The arguments of the call that created an object.
#define CREATION(object, call) ((Arguments_##call *)((object)->creation + 1))

// An array or a mipmap is going. The textures over it keep their handles until they are destroyed.
void textures_orphan(const Object *array);
// Once the destination has all that they are made over.
void textures_gather(Caller *outbox);
