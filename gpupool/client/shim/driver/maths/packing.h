// Turns a library call's arguments into a record, and works out the call's shape.
#pragma once
#include "objects.h"
#include "private_maths.h"

typedef struct {
  Vgpu *vgpu;
  CUstream stream;         // that the call names, or else its handle; null is the legacy one
  uint64_t stream_holder;  // that handle
  MathsCall *call;
  size_t size;
  // What decides its status and its answer: all but addresses, of which the alignment counts, and scalars.
  Digest shape;
  Digest own_shape;  // the same without the objects that it changes
  bool has_outputs;
  const void *lent[MAX_LENT];
  unsigned lent_count;
  _Alignas(16) char usual_room[2048];
} Packed;

// Finds the objects, and so the vGPU, which stays null if there are none. It settles each argument's role.
CUresult pack_look_up(Packed *packed, const Invocation *invocation, MathsArgument *arguments);
CUresult pack(Packed *packed, int library, const Invocation *invocation, const MathsArgument *arguments);
void pack_free(Packed *packed);
