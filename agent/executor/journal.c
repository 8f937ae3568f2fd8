#include "journal.h"

#include <stdlib.h>
#include <string.h>

#include "process.h"

Journal journal;

#define OBJECT_LIMIT (FIRST_CARRIED_VARIABLE + MAX_OBJECTS)

typedef struct {
  _Alignas(16) _Atomic size_t users;
  _Alignas(16) Record record;
} Kept;

static Object *by_id[OBJECT_LIMIT];

static Kept *keeper_of(Record *record) { return (Kept *)((char *)record - offsetof(Kept, record)); }

Record *record_create(uint64_t call, size_t size) {
  Kept *kept = allocate(sizeof *kept + size);
  *kept = (Kept){1, {size, 0, call}};
  return &kept->record;
}

Record *record_share(Record *record) {
  keeper_of(record)->users++;
  return record;
}

void record_release(Record *record) {
  if (record && !--keeper_of(record)->users) free(keeper_of(record));
}

static Record *kept(const Record *record) {
  Record *copy = record_create(record->call, record->size);
  memcpy(copy + 1, record + 1, record->size);
  return copy;
}

Object *journal_add(ObjectId id, Kind kind, Object *parent) {
  if (!id || id >= OBJECT_LIMIT || by_id[id])
    fatal("its executor got a bad record: object %u cannot be new", id);
  Object *object = by_id[id] = allocate(sizeof *object);
  *object = (Object){.id = id, .kind = kind, .parent = parent, .older = journal.newest};
  *(journal.newest ? &journal.newest->newer : &journal.oldest) = object;
  journal.newest = object;
  if (parent) parent->children++;
  return object;
}

void journal_remove(Object *object) {
  // Children are newer than their parent, and have no children themselves.
  for (Object *other = object->newer, *next; object->children; other = next) {
    next = other->newer;
    if (other->parent == object) journal_remove(other);
  }
  if (object->parent) object->parent->children--;
  *(object->older ? &object->older->newer : &journal.oldest) = object->newer;
  *(object->newer ? &object->newer->older : &journal.newest) = object->older;
  ranges_remove(&journal.memory, &object->range);
  by_id[object->id] = NULL;
  for (Setting *setting; (setting = object->settings); free(setting)) {
    object->settings = setting->next;
    record_release(setting->record);
  }
  record_release(object->creation);
  free(object);
}

void journal_keep_creation(Object *object, const Record *record) { object->creation = kept(record); }

void journal_keep_setting(Object *object, uint64_t key, const Record *record) {
  Setting **link = object ? &object->settings : &journal.context_settings;
  while (*link) {
    Setting *setting = *link;
    if (setting->key == key && setting->record->call == record->call) {
      *link = setting->next;
      record_release(setting->record);
      free(setting);
    } else {
      link = &setting->next;
    }
  }
  *link = allocate(sizeof **link);
  **link = (Setting){key, kept(record), .next = NULL};
}

CUresult journal_find(ObjectId id, Kind kind, Object **object) {
  *object = id < OBJECT_LIMIT ? by_id[id] : NULL;
  return *object && (*object)->kind == kind ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult journal_find_stream(ObjectId id, CUstream *stream) {
  Object *object = NULL;
  if (id) TRY(journal_find(id, KIND_STREAM, &object));
  *stream = object ? object->real : NULL;
  return CUDA_SUCCESS;
}
