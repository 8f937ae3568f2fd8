// A module's functions and variables, by name.
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "core/addresses.h"
#include "driver/kernel.h"
#include "module.h"
#include "private.h"

typedef struct {
  Kind kind;
  const char *name;
  ObjectId id;
} Child;

// The detail of a variable's handle.
typedef struct {
  size_t size;
  _Atomic CUdeviceptr held;  // its real address, once the program has been given that
} Variable;

// Guards modules' trees of children. Taken before a gate.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

static int compare_children(const void *left, const void *right) {
  const Child *a = left, *b = right;
  return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

static void **children_of(ObjectId module) { return &((Module *)handle_entry(module)->detail)->children; }

static CUresult add_child(ObjectId module, Child wanted, ChildLoader *load, ObjectId *id) {
  TRY(handle_create(wanted.kind, handle_entry(module)->context, module, id));
  Child *child = malloc(sizeof *child);
  char *name = handle_entry(*id)->name = strdup(wanted.name);
  if (child) *child = (Child){wanted.kind, name, *id};
  bool listed = child && name && tsearch(child, children_of(module), compare_children);
  CUresult result = listed ? load(*id, module, name) : CUDA_ERROR_OUT_OF_MEMORY;
  if (!result) return CUDA_SUCCESS;
  if (listed) tdelete(child, children_of(module), compare_children);
  free(child);
  handle_release(*id);
  return result;
}

CUresult module_find_child(CUmodule handle, Kind kind, const char *name, ChildLoader *load, ObjectId *child) {
  Context *context = NULL;
  ObjectId module;
  TRY(handle_find(handle, KIND_MODULE, &context, &module));
  if (!name) return CUDA_ERROR_INVALID_VALUE;
  Child wanted = {kind, name, 0};
  pthread_mutex_lock(&lock);
  Child **known = tfind(&wanted, children_of(module), compare_children);
  if (known) *child = (*known)->id;
  CUresult result = known ? CUDA_SUCCESS : add_child(module, wanted, load, child);
  pthread_mutex_unlock(&lock);
  return result;
}

static void forget_child(void *argument) {
  Child *child = argument;
  if (child->kind == KIND_VARIABLE) {
    Allocation removed;
    const Variable *variable = handle_entry(child->id)->detail;
    address_remove(ALIAS_OF(child->id), MEMORY_VARIABLE, &removed);
    if (variable->held) address_remove(variable->held, MEMORY_VARIABLE, &removed);
  }
  free(child);
}

void module_forget_children(ObjectId module) {
  pthread_mutex_lock(&lock);
  tdestroy(*children_of(module), forget_child);
  *children_of(module) = NULL;
  pthread_mutex_unlock(&lock);
}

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

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  ObjectId id;
  if (!function) return CUDA_ERROR_INVALID_VALUE;
  TRY(module_find_child(module, KIND_FUNCTION, name, load_kernel, &id));
  *function = handle_of(id);
  return CUDA_SUCCESS;
}

static CUresult add_address(ObjectId id, CUdeviceptr start) {
  const Handle *entry = handle_entry(id);
  Range range = {start, larger(((Variable *)entry->detail)->size, 1)};
  return address_add((Allocation){range, MEMORY_VARIABLE, entry->context, .module = entry->parent});
}

static CUresult load_variable(ObjectId child, ObjectId module, const char *name) {
  Variable *variable = handle_entry(child)->detail = calloc(1, sizeof *variable);
  if (!variable) return CUDA_ERROR_OUT_OF_MEMORY;
  ENTER(channel, handle_entry(module)->context->vgpu);
  TRY(send_gpFindVariable(&channel->caller, child, module, name, &variable->size));
  CUresult result = add_address(child, ALIAS_OF(child));
  if (result) send_gpForgetVariable(&channel->caller, child);
  return result;
}

// A managed variable has no handle, and is its own alias.
static CUresult find_variable(CUmodule handle, const char *name, ObjectId *id, Range *alias) {
  Context *context = NULL;
  ObjectId module;
  TRY(handle_find(handle, KIND_MODULE, &context, &module));
  if (!name) return CUDA_ERROR_INVALID_VALUE;
  const ManagedVariable *managed = managed_find(((Module *)handle_entry(module)->detail)->managed, name);
  *id = 0;
  if (!managed) TRY(module_find_child(handle, KIND_VARIABLE, name, load_variable, id));
  *alias = managed ? (Range){managed->address, managed->size}
                   : (Range){ALIAS_OF(*id), ((Variable *)handle_entry(*id)->detail)->size};
  return CUDA_SUCCESS;
}

CUresult gpupool_variable_alias(CUmodule module, const char *name, CUdeviceptr *alias, size_t *size) {
  ObjectId id;
  Range range;
  TRY(find_variable(module, name, &id, &range));
  *alias = range.start;
  *size = range.size;
  return CUDA_SUCCESS;
}

// From here on a move keeps the variable's address, or is refused.
static CUresult hold(ObjectId id, CUdeviceptr *address) {
  Variable *variable = handle_entry(id)->detail;
  if ((*address = variable->held)) return CUDA_SUCCESS;
  ENTER(channel, handle_entry(id)->context->vgpu);
  TRY(send_gpLocateVariable(&channel->caller, id, address));
  TRY(send_gpHoldVariable(&channel->caller, id, *address));
  TRY(add_address(id, *address));
  variable->held = *address;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  ObjectId id;
  Range alias;
  TRY(find_variable(module, name, &id, &alias));
  if (size) *size = alias.size;
  if (!address) return size ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  if (!id) {
    *address = alias.start;
    return CUDA_SUCCESS;
  }
  pthread_mutex_lock(&lock);
  CUresult result = hold(id, address);
  pthread_mutex_unlock(&lock);
  return result;
}
