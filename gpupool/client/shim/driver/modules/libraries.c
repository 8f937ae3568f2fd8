// Libraries, with their modules and variables.
#include <stdlib.h>

#include "backstage.h"
#include "core/session.h"
#include "library.h"
#include "private.h"
#include "private_modules.h"

pthread_mutex_t libraries_lock = PTHREAD_MUTEX_INITIALIZER;

// The owner of libraries' and kernels' handles, which are good on every vGPU.
static Context no_context;

static bool is_alive(void *handle, Kind kind) {
  Context *owner = NULL;
  ObjectId id;
  return handle_find(handle, kind, &owner, &id) == CUDA_SUCCESS;
}

static Instance *instance_of(Instance *instance, const Context *context) {
  while (instance && instance->context != context) instance = instance->next;
  return instance;
}

void *instance_find(Instance *instances, const Context *context, Kind kind) {
  Instance *instance = instance_of(instances, context);
  void *handle = instance ? instance->handle : NULL;
  return is_alive(handle, kind) ? handle : NULL;
}

CUresult instance_keep(Instances *instances, Context *context, void *handle) {
  Instance *instance = instance_of(*instances, context);
  if (instance) {
    instance->handle = handle;
    return CUDA_SUCCESS;
  }
  if (!(instance = malloc(sizeof *instance))) return CUDA_ERROR_OUT_OF_MEMORY;
  *instance = (Instance){context, handle, *instances};
  *instances = instance;
  return CUDA_SUCCESS;
}

void instances_free(Instance *instance) {
  for (Instance *next; instance; instance = next) {
    next = instance->next;
    free(instance);
  }
}

CUresult library_find(CUlibrary handle, ObjectId *id) {
  Context *owner = NULL;
  return handle_find(handle, KIND_LIBRARY, &owner, id);
}

CUresult library_module(ObjectId id, Context *context, CUmodule *module) {
  Library *library = handle_entry(id)->detail;
  if ((*module = instance_find(library->modules, context, KIND_MODULE))) return CUDA_SUCCESS;
  TRY(module_load(context, &library->source, handle_of(id), module));
  CUresult result = instance_keep(&library->modules, context, *module);
  if (result) module_unload(*module);
  return result;
}

CUresult library_any_module(ObjectId id, CUmodule *module) {
  Context *context;
  for (Instance *each = ((Library *)handle_entry(id)->detail)->modules; each; each = each->next)
    if (is_alive(*module = each->handle, KIND_MODULE)) return CUDA_SUCCESS;
  TRY(context_for_query(&context));
  return library_module(id, context, module);
}

static CUresult create(Source source, bool owns_image, CUlibrary *handle) {
  ObjectId id;
  Library *library = malloc(sizeof *library);
  CUresult result = library ? handle_create(KIND_LIBRARY, &no_context, 0, &id) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    if (owns_image) free((void *)source.image.bytes);
    free(library);
    return result;
  }
  *library = (Library){.source = source, .owns_image = owns_image};
  handle_entry(id)->detail = library;
  *handle = handle_of(id);
  return CUDA_SUCCESS;
}

CUresult gpupool_library_adopt(CUlibrary *library, const void *image, bool has_managed_variables) {
  return create((Source){.image = image_at(image), .lacks_managed = !has_managed_variables}, false, library);
}

// Logs can be written only during the program's call, so a program that asks for them has it loaded now.
static CUresult answer_options(CUlibrary handle) {
  ObjectId id;
  CUmodule module;
  TRY(library_find(handle, &id));
  Jit *jit = &((Library *)handle_entry(id)->detail)->source.jit;
  pthread_mutex_lock(&libraries_lock);
  CUresult result = jit->options.given & JIT_OUTPUTS ? library_any_module(id, &module) : CUDA_SUCCESS;
  jit_detach(jit);
  pthread_mutex_unlock(&libraries_lock);
  return result;
}

static CUresult load(CUlibrary *handle, Source source, bool is_preserved) {
  CUlibrary library;
  if (!is_preserved) TRY(image_copy(source.image, &source.image));
  TRY(create(source, !is_preserved, &library));
  CUresult result = answer_options(library);
  if (result)
    cuLibraryUnload(library);
  else
    *handle = library;
  return result;
}

static CUresult read_options(unsigned count, CUlibraryOption *options, void **values, bool *is_preserved) {
  *is_preserved = false;
  if (count && (!options || !values)) return CUDA_ERROR_INVALID_VALUE;
  for (unsigned i = 0; i < count; i++) {
    if ((unsigned)options[i] >= CU_LIBRARY_NUM_OPTIONS) return CUDA_ERROR_INVALID_VALUE;
    if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
      *is_preserved = values[i];
    else if (values[i])
      return NOT_SERVED("a library with a table of host functions and data");
  }
  return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
                           unsigned count) {
  bool is_preserved;
  TRY(session_check());
  if (!library || !image) return CUDA_ERROR_INVALID_VALUE;
  Source source = {.image = image_at(image)};
  TRY(jit_read(&source.jit, jit_count, jit_options, jit_values));
  TRY(read_options(count, options, values, &is_preserved));
  return load(library, source, is_preserved);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
                               unsigned count) {
  Source source = {0};
  bool is_preserved;
  TRY(session_check());
  if (!library) return CUDA_ERROR_INVALID_VALUE;
  TRY(jit_read(&source.jit, jit_count, jit_options, jit_values));
  TRY(read_options(count, options, values, &is_preserved));
  if (is_preserved) return CUDA_ERROR_INVALID_VALUE;
  TRY(image_read(path, &source.image));
  source.image.size++;  // PTX needs its zero
  CUresult result = load(library, source, false);
  free((void *)source.image.bytes);
  return result;
}

CUresult cuLibraryUnload(CUlibrary handle) {
  ObjectId id;
  TRY(library_find(handle, &id));
  pthread_mutex_lock(&libraries_lock);
  library_forget_kernels(handle_entry(id)->detail);
  Library library = *(Library *)handle_entry(id)->detail;
  handle_release(id);
  pthread_mutex_unlock(&libraries_lock);
  for (Instance *each = library.modules; each; each = each->next) module_unload(each->handle);
  instances_free(library.modules);
  managed_free(library.source.managed);
  if (library.owns_image) free((void *)library.source.image.bytes);
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
  Context *context;
  ObjectId id;
  TRY(library_find(library, &id));
  if (!module) return CUDA_ERROR_INVALID_VALUE;
  TRY(context_current(&context));
  pthread_mutex_lock(&libraries_lock);
  CUresult result = library_module(id, context, module);
  pthread_mutex_unlock(&libraries_lock);
  return result;
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name) {
  CUmodule module;
  TRY(cuLibraryGetModule(&module, library));
  return cuModuleGetGlobal_v2(address, size, module, name);
}

CUresult cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary handle, const char *name) {
  ObjectId id;
  CUmodule module;
  TRY(library_find(handle, &id));
  if (!name || (!address && !size)) return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&libraries_lock);
  CUresult result = library_any_module(id, &module);
  const ManagedVariable *variable = managed_find(((Library *)handle_entry(id)->detail)->source.managed, name);
  pthread_mutex_unlock(&libraries_lock);
  TRY(result);
  if (!variable) return CUDA_ERROR_NOT_FOUND;
  if (address) *address = variable->address;
  if (size) *size = variable->size;
  return CUDA_SUCCESS;
}
