#include "user_objects.h"

#include <limits.h>
#include <stdlib.h>

#include "core/session.h"
#include "graph.h"

typedef struct {
  CUuserObject handle;
  CUhostFn destroy;
  void *resource;
  _Atomic uint64_t count;
} UserObject;

struct References {
  UserObject *object;
  uint64_t count;
  References *next;
};

// CUDA runs destructors one at a time, and never on a thread that may hold the program's locks.
static void *run_destructor(void *argument) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  UserObject object = *(UserObject *)argument;
  loose_handle_release(object.handle, KIND_USER_OBJECT, argument);
  pthread_mutex_lock(&lock);
  object.destroy(object.resource);
  pthread_mutex_unlock(&lock);
  return NULL;
}

static void release(UserObject *object, uint64_t count) {
  pthread_t thread;
  if (object->count -= count) return;
  if (start_thread(&thread, run_destructor, object))
    pthread_detach(thread);
  else
    run_destructor(object);
}

static References **link_to(References **list, const UserObject *object) {
  while (*list && (*list)->object != object) list = &(*list)->next;
  return list;
}

static CUresult note_references(References **list, UserObject *object, uint64_t count) {
  References **link = link_to(list, object);
  if (!*link && !(*link = calloc(1, sizeof **link))) return CUDA_ERROR_OUT_OF_MEMORY;
  (*link)->object = object;
  (*link)->count += count;
  return CUDA_SUCCESS;
}

CUresult references_copy(const References *from, References **to) {
  for (; from; from = from->next) {
    TRY(note_references(to, from->object, 1));
    from->object->count++;
  }
  return CUDA_SUCCESS;
}

References *references_join(References *first, References *second) {
  *link_to(&first, NULL) = second;
  return first;
}

void references_drop(References *references) {
  for (References *next; references; references = next) {
    next = references->next;
    release(references->object, references->count);
    free(references);
  }
}

static CUresult find_object(CUuserObject handle, unsigned count, UserObject **object) {
  TRY(loose_handle_find(handle, KIND_USER_OBJECT, (void **)object));
  return count && count <= INT_MAX && (*object)->count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuUserObjectCreate(CUuserObject *handle, void *resource, CUhostFn destroy, unsigned count,
                            unsigned flags) {
  TRY(session_check());
  if (!handle || !destroy || !count || count > INT_MAX || flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC)
    return CUDA_ERROR_INVALID_VALUE;
  UserObject *object = malloc(sizeof *object);
  if (!object || loose_handle_create(KIND_USER_OBJECT, object, (void **)handle)) {
    free(object);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *object = (UserObject){*handle, destroy, resource, count};
  return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject handle, unsigned count) {
  UserObject *object;
  TRY(find_object(handle, count, &object));
  object->count += count;
  return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
  UserObject *object;
  TRY(find_object(handle, count, &object));
  if (count > object->count) return CUDA_ERROR_INVALID_VALUE;
  release(object, count);
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count, unsigned flags) {
  Graph *graph;
  UserObject *object;
  TRY(graph_find(graph_handle, &graph));
  TRY(find_object(handle, count, &object));
  if (flags & ~CU_GRAPH_USER_OBJECT_MOVE) return CUDA_ERROR_INVALID_VALUE;
  TRY(note_references(&graph->references, object, count));
  if (!flags) object->count += count;
  return CUDA_SUCCESS;
}

CUresult cuGraphReleaseUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count) {
  Graph *graph;
  UserObject *object;
  TRY(graph_find(graph_handle, &graph));
  TRY(find_object(handle, count, &object));
  References **link = link_to(&graph->references, object), *held = *link;
  if (!held || count > held->count) return CUDA_ERROR_INVALID_VALUE;
  if (!(held->count -= count)) {
    *link = held->next;
    free(held);
  }
  release(object, count);
  return CUDA_SUCCESS;
}
