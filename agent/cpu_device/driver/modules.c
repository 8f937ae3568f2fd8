#include "modules.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "arena.h"
#include "jit.h"
#include "queue.h"
#include "translator.h"

typedef struct __attribute__((packed)) {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t size;
} FatbinHeader;

// As much of an image as the translator needs. Of a cubin, that is enough to see that it is one.
static size_t measure(const void *image) {
  const FatbinHeader *fatbin = image;
  if (strncmp(image, "\x50\xed\x55\xba", 4) == 0) return fatbin->header_size + fatbin->size;
  return strncmp(image, ELFMAG, SELFMAG) == 0 ? SELFMAG : strlen(image);
}

static void destroy(void *argument) {
  Module *module = argument;
  for (Kernel *kernel; (kernel = module->kernels); free(kernel)) {
    module->kernels = kernel->next;
    if (kernel->library) dlclose(kernel->library);
    free(kernel->parameters);
    free(kernel->name);
  }
  for (Variable *variable; (variable = module->variables); free(variable)) {
    module->variables = variable->next;
    free(variable->name);
  }
  if (module->variables_start) arena_release(module->variables_start);
  free(module->image);
  free(module);
}

static CUresult load(Module *module, const void *image, Jit *jit) {
  module->image_size = measure(image);
  REQUIRE(module->image_size, CUDA_ERROR_INVALID_IMAGE);
  REQUIRE(module->image = malloc(module->image_size), CUDA_ERROR_OUT_OF_MEMORY);
  memcpy(module->image, image, module->image_size);
  char path[PATH_MAX];
  TRY(jit_translate(jit, module->image, module->image_size, NULL, path));
  return manifest_read(module, path);
}

CUresult cuModuleLoadDataEx(CUmodule *loaded, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
  Jit jit = {0};
  TRY(context_ready());
  REQUIRE_VALID(loaded && image);
  TRY(jit_read(&jit, count, options, values));
  Module *module = calloc(1, sizeof *module);
  REQUIRE(module, CUDA_ERROR_OUT_OF_MEMORY);
  CUresult status = load(module, image, &jit);
  if (status == CUDA_SUCCESS)
    *loaded = module;
  else
    queue_call(destroy, module);
  return status;
}

CUresult cuModuleLoadData(CUmodule *loaded, const void *image) {
  return cuModuleLoadDataEx(loaded, image, 0, NULL, NULL);
}

static CUresult module_ready(CUmodule module) {
  TRY(context_ready());
  return module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleUnload(CUmodule module) {
  TRY(module_ready(module));
  queue_call(destroy, module);
  return context_health();
}

CUresult cuModuleGetFunction(CUfunction *found, CUmodule module, const char *name) {
  TRY(module_ready(module));
  REQUIRE_VALID(found && name);
  Kernel *kernel = module->kernels;
  while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->next;
  REQUIRE(kernel, CUDA_ERROR_NOT_FOUND);
  *found = kernel;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module) {
  TRY(module_ready(module));
  REQUIRE_VALID(count);
  *count = 0;
  for (Kernel *kernel = module->kernels; kernel; kernel = kernel->next) ++*count;
  return CUDA_SUCCESS;
}

CUresult cuModuleEnumerateFunctions(CUfunction *found, unsigned room, CUmodule module) {
  TRY(module_ready(module));
  REQUIRE_VALID(found);
  for (Kernel *kernel = module->kernels; kernel && room--; kernel = kernel->next) *found++ = kernel;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction kernel) {
  REQUIRE_VALID(name && kernel);
  *name = kernel->name;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  TRY(module_ready(module));
  REQUIRE_VALID(name && (address || size));
  Variable *variable = module->variables;
  while (variable && strcmp(variable->name, name) != 0) variable = variable->next;
  REQUIRE(variable, CUDA_ERROR_NOT_FOUND);
  if (address) *address = module->variables_start + variable->offset;
  if (size) *size = variable->size;
  return CUDA_SUCCESS;
}

static CUresult compile(Kernel *kernel) {
  char path[PATH_MAX];
  TRY(translate(kernel->module->image, kernel->module->image_size, kernel->name, path));
  kernel->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  kernel->code = kernel->library ? dlsym(kernel->library, "gpupool_kernel") : NULL;
  if (kernel->code) return CUDA_SUCCESS;
  report("the CPU device cannot load a compiled kernel (%s). Check that its cache allows programs.",
         dlerror());
  return CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
}

CUresult kernel_code(Kernel *kernel, const CompiledKernel **code) {
  pthread_mutex_lock(&kernel->compiling);
  if (!kernel->code && !kernel->refusal) kernel->refusal = compile(kernel);
  *code = kernel->code;
  pthread_mutex_unlock(&kernel->compiling);
  return kernel->refusal;
}
