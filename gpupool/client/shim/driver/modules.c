// Modules, with their kernels and variables.
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/addresses.h"
#include "forwarders.h"
#include "kernel.h"
#include "private.h"

#define FATBIN_MAGIC 0xBA55ED50
#define FATBIN_WRAPPER_MAGIC 0x466243B1

typedef struct {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t size;
} FatbinHeader;

typedef struct {
  uint32_t magic, version;
  const void *fatbin;
} FatbinWrapper;

// Guards modules' lists of children. Taken before a gate.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool starts_with(const void *image, uint32_t magic) {
  return !strncmp(image, (char *)&magic, sizeof magic);
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

// CUDA takes no length, so it has to be read from the image.
static size_t size_of_image(const void *image) {
  if (starts_with(image, FATBIN_MAGIC)) {
    const FatbinHeader *header = image;
    return header->header_size + header->size;
  }
  if (strncmp(image, ELFMAG, SELFMAG)) return strlen(image) + 1;
  const Elf64_Ehdr *elf = image;
  const Elf64_Shdr *sections = (const Elf64_Shdr *)((const char *)image + elf->e_shoff);
  size_t size =
      larger(elf->e_shoff + elf->e_shnum * elf->e_shentsize, elf->e_phoff + elf->e_phnum * elf->e_phentsize);
  for (int i = 0; i < elf->e_shnum; i++)
    if (sections[i].sh_type == SHT_PROGBITS) size = larger(size, sections[i].sh_offset + sections[i].sh_size);
  return size;
}

static CUresult load(CUmodule *module, const void *image, size_t size) {
  Context *context;
  ObjectId id;
  TRY(context_current(&context));
  if (!module) return CUDA_ERROR_INVALID_VALUE;
  ENTER(channel, context->vgpu);
  TRY(handle_create(KIND_MODULE, context, 0, &id));
  CUresult result = send_gpLoadModule(&channel->caller, id, image, size);
  if (result)
    handle_release(id);
  else
    *module = handle_of(id);
  return result;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  if (!image) return CUDA_ERROR_INVALID_VALUE;
  if (starts_with(image, FATBIN_WRAPPER_MAGIC)) image = ((const FatbinWrapper *)image)->fatbin;
  return load(module, image, size_of_image(image));
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
  return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
  if (!path) return CUDA_ERROR_INVALID_VALUE;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return CUDA_ERROR_FILE_NOT_FOUND;
  struct stat facts;
  char *image = fstat(file, &facts) || facts.st_size > MAX_RECORD_SIZE ? NULL : calloc(1, facts.st_size + 1);
  bool whole = image && read(file, image, facts.st_size) == facts.st_size;
  close(file);
  CUresult result = whole ? load(module, image, facts.st_size + 1) : CUDA_ERROR_INVALID_IMAGE;
  free(image);
  return result;
}

// Options that only ask for logs, or tune code without changing what it does, are passed over.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
  if (count && (!options || !values)) return CUDA_ERROR_INVALID_VALUE;
  for (unsigned i = 0; i < count; i++) switch (options[i]) {
      case CU_JIT_INFO_LOG_BUFFER:
      case CU_JIT_ERROR_LOG_BUFFER:
        if (values[i]) *(char *)values[i] = 0;
        break;
      case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES:
      case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES:
      case CU_JIT_WALL_TIME:
        values[i] = NULL;
        break;
      case CU_JIT_LOG_VERBOSE:
      case CU_JIT_OPTIMIZATION_LEVEL:
      case CU_JIT_MAX_REGISTERS:
      case CU_JIT_TARGET_FROM_CUCONTEXT:
      case CU_JIT_GENERATE_LINE_INFO:
        break;
      default:
        return NOT_SERVED("this option of cuModuleLoadDataEx");
    }
  return cuModuleLoadData(module, image);
}

bool gpupool_module_is_loaded(CUmodule module) {
  Context *context = NULL;
  ObjectId id;
  return handle_find(module, KIND_MODULE, &context, &id) == CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  Context *context = NULL;
  ObjectId id;
  TRY(handle_find(module, KIND_MODULE, &context, &id));
  size_t count;
  Allocation *all = address_list(&count), removed;
  for (Allocation *each = all; each < all + count; each++)
    if (each->type == MEMORY_VARIABLE && each->module == id)
      address_remove(each->range.start, each->type, &removed);
  free(all);
  return forward_cuModuleUnload(module);
}

typedef CUresult ChildLoader(ObjectId child, ObjectId module, const char *name);

static CUresult load_kernel(ObjectId child, ObjectId module, const char *name) {
  KernelFacts facts;
  ENTER(channel, handle_entry(module)->context->vgpu);
  TRY(send_gpFindKernel(&channel->caller, child, module, name, &facts));
  if (facts.parameter_count > MAX_KERNEL_PARAMETERS) return caller_fail(&channel->caller, CUDA_ERROR_UNKNOWN);
  Kernel *kernel = calloc(1, sizeof *kernel + facts.parameter_count * sizeof *kernel->parameters);
  if (!kernel) return caller_fail(&channel->caller, CUDA_ERROR_OUT_OF_MEMORY);
  handle_entry(child)->detail = kernel;
  kernel->max_threads = facts.max_threads;
  kernel->max_dynamic_shared = facts.max_dynamic_shared;
  kernel->parameter_count = facts.parameter_count;
  for (uint32_t i = 0; i < facts.parameter_count; i++) {
    KernelParameter parameter = kernel->parameters[i] = facts.parameters[i];
    kernel->parameter_bytes = larger(kernel->parameter_bytes, parameter.offset + parameter.size);
  }
  return kernel->parameter_bytes > MAX_PARAMETER_BYTES ? caller_fail(&channel->caller, CUDA_ERROR_UNKNOWN)
                                                       : CUDA_SUCCESS;
}

static CUresult load_variable(ObjectId child, ObjectId module, const char *name) {
  Context *context = handle_entry(module)->context;
  size_t size;
  ENTER(channel, context->vgpu);
  TRY(send_gpFindVariable(&channel->caller, child, module, name, &size));
  return address_add(
      (Allocation){{ALIAS_OF(child), larger(size, 1)}, MEMORY_VARIABLE, context, .module = module});
}

static CUresult add_child(ObjectId module, Kind kind, const char *name, ChildLoader *load_child,
                          ObjectId *child) {
  TRY(handle_create(kind, handle_entry(module)->context, module, child));
  handle_entry(*child)->name = strdup(name);
  CUresult result = handle_entry(*child)->name ? load_child(*child, module, name) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) handle_release(*child);
  return result;
}

// The same name always gives the same handle.
static CUresult find_child(CUmodule handle, Kind kind, const char *name, ChildLoader *load_child,
                           ObjectId *child) {
  Context *context = NULL;
  ObjectId module;
  TRY(handle_find(handle, KIND_MODULE, &context, &module));
  if (!name) return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&lock);
  for (*child = handle_entry(module)->first_child; *child; *child = handle_entry(*child)->next)
    if (handle_entry(*child)->kind == kind && !strcmp(handle_entry(*child)->name, name)) break;
  CUresult result = *child ? CUDA_SUCCESS : add_child(module, kind, name, load_child, child);
  pthread_mutex_unlock(&lock);
  return result;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ObjectId id;
  if (!function) return CUDA_ERROR_INVALID_VALUE;
  TRY(find_child(module, KIND_FUNCTION, name, load_kernel, &id));
  *function = handle_of(id);
  return CUDA_SUCCESS;
}

static CUresult find_variable(CUmodule module, const char *name, ObjectId *id, Allocation *variable) {
  TRY(find_child(module, KIND_VARIABLE, name, load_variable, id));
  return address_find(ALIAS_OF(*id), 0, variable);
}

CUresult gpupool_variable_alias(CUmodule module, const char *name, CUdeviceptr *alias, size_t *size) {
  ObjectId id;
  Allocation variable;
  TRY(find_variable(module, name, &id, &variable));
  *alias = variable.range.start;
  *size = variable.range.size;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  ObjectId id;
  Allocation variable;
  TRY(find_variable(module, name, &id, &variable));
  if (size) *size = variable.range.size;
  if (!address) return size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

  ENTER(channel, variable.context->vgpu);
  TRY(send_gpLocateVariable(&channel->caller, id, address));
  TRY(send_gpHoldVariable(&channel->caller, id, *address));
  Allocation known;
  if (address_find(*address, 1, &known) == CUDA_SUCCESS && known.type == MEMORY_VARIABLE &&
      known.module == variable.module)
    return CUDA_SUCCESS;
  variable.range.start = *address;
  return address_add(variable);
}
