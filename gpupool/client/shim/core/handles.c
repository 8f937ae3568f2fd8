#include "handles.h"

#include <stdlib.h>

#include "session.h"

// No pointer looks like this, so a program that mixes the two up is told so.
#define HANDLE_TAG (0x67ULL << 56)
#define GENERATION_SHIFT 24
_Static_assert(MAX_OBJECTS <= 1 << GENERATION_SHIFT, "numbers run into generations");

#define ENTRIES_PER_PAGE 4096

// Pages never move, so that finding a handle takes no lock.
static Handle *pages[MAX_OBJECTS / ENTRIES_PER_PAGE];
static _Atomic ObjectId limit = FIRST_OBJECT;
static ObjectId first_free;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

Handle *handle_entry(ObjectId id) { return &pages[id / ENTRIES_PER_PAGE][id % ENTRIES_PER_PAGE]; }

ObjectId handle_limit(void) { return limit; }

void *handle_of(ObjectId id) {
  return (void *)(HANDLE_TAG | (uint64_t)handle_entry(id)->generation << GENERATION_SHIFT | id);
}

static ObjectId unused_id(void) {
  ObjectId id = first_free;
  if (id) {
    first_free = handle_entry(id)->next;
    return id;
  }
  if (limit == MAX_OBJECTS) return 0;
  Handle **page = &pages[limit / ENTRIES_PER_PAGE];
  if (!*page) *page = calloc(ENTRIES_PER_PAGE, sizeof **page);
  return *page ? limit++ : 0;
}

CUresult handle_create(Kind kind, Context *context, ObjectId parent, ObjectId *id) {
  pthread_mutex_lock(&lock);
  if ((*id = unused_id())) {
    Handle *entry = handle_entry(*id);
    entry->context = context;
    entry->parent = parent;
    entry->next = parent ? handle_entry(parent)->first_child : 0;
    if (parent) handle_entry(parent)->first_child = *id;
    entry->kind = kind;
  }
  pthread_mutex_unlock(&lock);
  return *id ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void release(ObjectId id) {
  Handle *entry = handle_entry(id);
  while (entry->first_child) release(entry->first_child);
  if (entry->parent) {
    ObjectId *link = &handle_entry(entry->parent)->first_child;
    while (*link != id) link = &handle_entry(*link)->next;
    *link = entry->next;
  }
  free(entry->name);
  free(entry->detail);
  *entry = (Handle){.generation = entry->generation + 1, .next = first_free};
  first_free = id;
}

void handle_release(ObjectId id) {
  pthread_mutex_lock(&lock);
  if (handle_entry(id)->kind != KIND_NONE) release(id);
  pthread_mutex_unlock(&lock);
}

CUresult handle_find(const void *handle, Kind kind, Context **context, ObjectId *id) {
  TRY(session_check());
  *id = (uint64_t)handle & ((1 << GENERATION_SHIFT) - 1);
  if (*id < FIRST_OBJECT || *id >= limit || handle_entry(*id)->kind != kind || handle_of(*id) != handle)
    return CUDA_ERROR_INVALID_HANDLE;
  Context *owner = handle_entry(*id)->context;
  if (!*context) *context = owner;
  return (*context)->vgpu == owner->vgpu ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult context_find(CUcontext handle, Context **context) {
  ObjectId id;
  *context = NULL;
  CUresult result = handle_find(handle, KIND_CONTEXT, context, &id);
  return result == CUDA_ERROR_INVALID_HANDLE ? CUDA_ERROR_INVALID_CONTEXT : result;
}

Context *device_context(Vgpu *vgpu) {
  static Context contexts[MAX_VGPUS];
  contexts[vgpu->number].vgpu = vgpu;
  return &contexts[vgpu->number];
}
