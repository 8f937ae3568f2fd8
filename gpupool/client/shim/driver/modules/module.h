// What the files of this folder share about a loaded module.
#pragma once
#include "driver/modules.h"
#include "images.h"
#include "jit.h"
#include "managed.h"

// What modules are loaded from. A library keeps one for all its contexts, which so share its variables.
typedef struct {
  Image image;
  Jit jit;
  bool lacks_managed;  // known without a look at the image
  ManagedVariable *managed;
} Source;

// The detail of a module's handle.
typedef struct {
  void *children;     // a search tree, by kind and name
  CUlibrary library;  // that loaded it and owns its managed variables, if one did
  ManagedVariable *managed;
} Module;

CUresult module_load(Context *context, Source *source, CUlibrary library, CUmodule *module);
CUresult module_unload(void *module);
// For a module that is being unloaded.
void module_forget_children(ObjectId module);
// Their names, one after another, each with its zero. They are to be freed.
CUresult module_list_kernels(CUmodule module, char **names, unsigned *count);

// The product is to be freed.
CUresult link_fatbins(Vgpu *vgpu, const void *const *fatbins, const Jit *jit, Image *product);
