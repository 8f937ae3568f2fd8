#include "objects.h"

#include <stdlib.h>

#include "digests.h"
#include "private_maths.h"

CUresult object_find(uint64_t handle, Vgpu **vgpu, MathsObject **object) {
  Context *owner = NULL;
  ObjectId id;
  TRY(handle_find((void *)handle, KIND_MATHS, &owner, &id));
  *object = handle_entry(id)->detail;
  if (!*vgpu) *vgpu = owner->vgpu;
  return *vgpu == owner->vgpu ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

uint64_t object_of_plan(int plan) {
  bool is_plan = plan >= FIRST_OBJECT && (ObjectId)plan < handle_limit() &&
                 handle_entry(plan)->kind == KIND_MATHS && object_at(plan)->is_plan;
  return is_plan ? (uint64_t)handle_of(plan) : UINT64_MAX;
}

int64_t gpupool_maths_note(const void *handle) {
  MathsObject *object;
  return object_find((uint64_t)handle, &(Vgpu *){NULL}, &object) ? 0 : object->note;
}

// Descriptors are host memory natively, and outlast a context.
CUresult object_create(Vgpu *vgpu, Digest shape, uint64_t *handle) {
  ObjectId id;
  MathsObject *object = malloc(sizeof *object);
  if (!object || handle_create(KIND_MATHS, device_context(vgpu), 0, &id)) {
    free(object);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *object = (MathsObject){
      .shape = shape, .created_as = shape, .capacity = USUAL_SETTINGS, .settings = object->usual_settings};
  handle_entry(id)->detail = object;
  *handle = (uint64_t)handle_of(id);
  return CUDA_SUCCESS;
}

static void free_settings(MathsObject *object) {
  if (object->settings != object->usual_settings) free(object->settings);
}

// Order counts, since one setting may undo part of another.
CUresult object_set(uint64_t handle, ObjectSetting setting) {
  MathsObject *object = object_at(handle);
  if (object->setting_count == object->capacity) {
    ObjectSetting *roomier = malloc(2 * object->capacity * sizeof setting);
    if (!roomier) return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(roomier, object->settings, object->capacity * sizeof setting);
    free_settings(object);
    object->settings = roomier, object->capacity *= 2;
  }
  unsigned kept = 0;
  for (unsigned i = 0; i < object->setting_count; i++)
    if (object->settings[i].name != setting.name) object->settings[kept++] = object->settings[i];
  object->settings[kept] = setting;
  object->setting_count = kept + 1;
  Digest shape = object->created_as;
  for (unsigned i = 0; i <= kept; i++) digest_add_digest(&shape, object->settings[i].shape);
  object->shape = shape;
  return CUDA_SUCCESS;
}

void object_release(uint64_t handle) {
  free_settings(object_at(handle));
  free(object_at(handle)->lent);
  handle_release(object_id(handle));
}
