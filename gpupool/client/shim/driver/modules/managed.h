// __managed__ variables. The driver would put them where the program cannot reach them and a move cannot
// keep them. So they are allocated like any managed memory, and the wrapper rewrites the image to use that
// (gpupool/images/managed). What stays in the module under a variable's name is its initial value.
#pragma once
#include "core/handles.h"
#include "images.h"

typedef struct ManagedVariable {
  struct ManagedVariable *next;
  CUdeviceptr address;
  size_t size;
  Context *allocated_in;  // set in the first variable of each allocation
  bool awaits_value;
  char name[];
} ManagedVariable;

// Adds those of the image's variables that the list lacks. `rewritten` is to be freed, and stays empty if
// the image has none.
CUresult managed_place(ManagedVariable **list, Vgpu *vgpu, Image image, Image *rewritten);
// Gives new variables their initial values, from a module that was loaded from the rewritten image.
CUresult managed_initialise(ManagedVariable *list, ObjectId module);
const ManagedVariable *managed_find(const ManagedVariable *list, const char *name);
void managed_free(ManagedVariable *list);
