#include "effects.h"

#include <stdlib.h>

#include "digests.h"

CUresult effects_prepare(Packed *packed) {
  EACH_ARGUMENT(packed->call, argument, bytes) {
    if (argument->role == ROLE_NEW_OBJECT && argument->value)
      return object_create(packed->vgpu, packed->shape, &argument->value);
  }
  return CUDA_SUCCESS;
}

void effects_undo(const Packed *packed) {
  EACH_ARGUMENT(packed->call, argument, bytes) {
    if (argument->role == ROLE_NEW_OBJECT && argument->value) object_release(argument->value);
  }
}

static CUresult lend(MathsObject *object, const Packed *packed) {
  size_t size = packed->lent_count * sizeof *packed->lent;
  free(object->lent);
  object->lent = size ? malloc(size) : NULL;
  object->lent_count = object->lent ? packed->lent_count : 0;
  if (object->lent) memcpy(object->lent, packed->lent, size);
  return size && !object->lent ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

// `place` tells apart the objects that one call sets.
static CUresult set(uint64_t handle, uint64_t place, const Packed *packed, const Invocation *invocation,
                    const MathsArgument *given) {
  MathsObject *object = object_at(handle);
  if (invocation->note != NO_NOTE) object->note = invocation->note;
  for (const MathsArgument *each = given; each < given + invocation->count; each++) {
    if (each->role == ROLE_LENT) TRY(lend(object, packed));
    if (each->role != ROLE_STREAM) continue;
    object->stream_as_given = (CUstream)each->value, object->stream = packed->stream;
    object->stream_setter = invocation->function;
  }
  ObjectSetting setting = {invocation->key << 16 | invocation->function, packed->own_shape};
  digest_add(&setting.shape, place);
  return object_set(handle, setting);
}

CUresult effects_apply(const Packed *packed, const Invocation *invocation, const MathsArgument *given) {
  EACH_ARGUMENT(packed->call, argument, bytes) {
    uint64_t number = argument - packed->call->arguments;
    if (!argument->value) continue;
    if (argument->role == ROLE_NEW_OBJECT) {
      bool is_plan = object_at(argument->value)->is_plan = given[number].size == sizeof(int);
      uint64_t handle = is_plan ? object_id(argument->value) : argument->value;
      memcpy((void *)given[number].value, &handle, given[number].size);
    } else if (argument->effect == EFFECT_DESTROYS) {
      object_release(argument->value);
    } else if (argument->effect == EFFECT_SETS || argument->effect == EFFECT_BUILDS) {
      size_t count;
      const uint64_t *handles = maths_handles(argument, bytes, &count);
      for (size_t i = 0; i < count; i++)
        if (handles[i]) TRY(set(handles[i], i << 8 | number, packed, invocation, given));
    }
  }
  return CUDA_SUCCESS;
}
