// A library is a source of modules: one for each context that uses it, loaded at that first use.
#pragma once
#include "module.h"

// A module of a library, or a function of a kernel. Its handle goes stale with its context.
typedef struct Instance {
  Context *context;
  void *_Atomic handle;
  struct Instance *next;
} Instance;

// Read without a lock. They only grow, until the library is unloaded.
typedef Instance *_Atomic Instances;

// The detail of a library's handle.
typedef struct {
  Source source;
  bool owns_image;
  Instances modules;
  void *kernels;  // a search tree, by name
} Library;

// Guards every change to a library or its kernels. Taken before the locks of modules.
extern pthread_mutex_t libraries_lock;

// Null unless the context has one that is alive.
void *instance_find(Instance *instances, const Context *context, Kind kind);
CUresult instance_keep(Instances *instances, Context *context, void *handle);
void instances_free(Instance *instances);

CUresult library_find(CUlibrary handle, ObjectId *id);
// These three need the lock.
CUresult library_module(ObjectId library, Context *context, CUmodule *module);
// For questions whose answer is the same in every context.
CUresult library_any_module(ObjectId library, CUmodule *module);
void library_forget_kernels(Library *library);
