// Modules, for the rest of the driver shim. None of these may be called inside a gate.
#pragma once
#include "core/handles.h"

// As handle_find, but a CUkernel will do too: it stands for its function in `*context`, or else in the
// current one.
CUresult function_find(CUfunction function_or_kernel, Context **context, ObjectId *id);

// Fills in a new child of a module. The child is released if it fails.
typedef CUresult ChildLoader(ObjectId child, ObjectId module, const char *name);
// The same name always gives the same child.
CUresult module_find_child(CUmodule module, Kind kind, const char *name, ChildLoader *load, ObjectId *child);
