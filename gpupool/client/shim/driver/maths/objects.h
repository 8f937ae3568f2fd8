// The shim's side of the libraries' handles, descriptors and plans.
#pragma once
#include "core/handles.h"
#include "records/maths.h"

#define USUAL_SETTINGS 8

typedef struct {
  uint64_t name;  // the call, and its key
  Digest shape;
} ObjectSetting;

// The detail of its handle.
typedef struct {
  // Two objects with the same shape differ at most in the addresses and the scalars that they were given.
  Digest shape, created_as;
  int64_t note;
  CUstream stream_as_given, stream;
  uint16_t stream_setter;
  bool is_plan;
  const void **lent;  // host values that are read at each use
  unsigned lent_count, setting_count, capacity;
  ObjectSetting *settings, usual_settings[USUAL_SETTINGS];  // oldest first
} MathsObject;

// Sets `*vgpu` if it is null. "Invalid context" means that the object is another vGPU's.
CUresult object_find(uint64_t handle, Vgpu **vgpu, MathsObject **object);
// The whole handle of a cuFFT plan, of which the program has only the number.
uint64_t object_of_plan(int plan);
CUresult object_create(Vgpu *vgpu, Digest shape, uint64_t *handle);
CUresult object_set(uint64_t handle, ObjectSetting setting);
void object_release(uint64_t handle);

static inline ObjectId object_id(uint64_t handle) { return handle % MAX_OBJECTS; }
static inline MathsObject *object_at(uint64_t handle) { return handle_entry(object_id(handle))->detail; }
