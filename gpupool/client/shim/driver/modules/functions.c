// Listing a module's functions, and what each says of itself.
#include <stdlib.h>
#include <string.h>

#include "module.h"

CUresult module_list_kernels(CUmodule module, char **names, unsigned *count) {
  Context *context = NULL;
  ObjectId id;
  size_t size;
  TRY(handle_find(module, KIND_MODULE, &context, &id));
  ENTER_FOR_OUTCOME(channel, context->vgpu);
  TRY(send_gpListKernels(&channel->caller, id));
  TRY(outcome_take_product(&channel->caller, names, &size));
  *count = 0;
  for (size_t i = 0; i < size; i++) *count += !(*names)[i];
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module) {
  char *names;
  if (!count) return CUDA_ERROR_INVALID_VALUE;
  TRY(module_list_kernels(module, &names, count));
  free(names);
  return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned room, CUmodule module) {
  char *names;
  unsigned count;
  if (!functions) return CUDA_ERROR_INVALID_VALUE;
  TRY(module_list_kernels(module, &names, &count));
  CUresult result = CUDA_SUCCESS;
  const char *name = names;
  for (unsigned i = 0; i < count && i < room && !result; i++, name += strlen(name) + 1)
    result = cuModuleGetFunction(&functions[i], module, name);
  free(names);
  return result;
}

static CUresult find_entry(CUfunction function, const Handle **entry) {
  Context *context = NULL;
  ObjectId id;
  TRY(function_find(function, &context, &id));
  *entry = handle_entry(id);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
  const Handle *entry;
  if (!name || !function) return CUDA_ERROR_INVALID_VALUE;
  TRY(find_entry(function, &entry));
  *name = entry->name;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function) {
  const Handle *entry;
  if (!module) return CUDA_ERROR_INVALID_VALUE;
  TRY(find_entry(function, &entry));
  *module = handle_of(entry->parent);
  return CUDA_SUCCESS;
}

// The executor loads a function before it gets a handle.
CUresult cuFuncLoad(CUfunction function) {
  const Handle *entry;
  return find_entry(function, &entry);
}

CUresult cuFuncIsLoaded(CUfunctionLoadingState *state, CUfunction function) {
  if (!state) return CUDA_ERROR_INVALID_VALUE;
  TRY(cuFuncLoad(function));
  *state = CU_FUNCTION_LOADING_STATE_LOADED;
  return CUDA_SUCCESS;
}
