#include "registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "ranges.h"

#define WRAPPER_FAILURE 125

typedef Binding *_Atomic Bindings;

typedef struct {
  const void *image;  // first, because nvcc's code may read it through the handle
  Bindings bindings;
  Symbol *symbols;
  bool has_managed_variables;
} Fatbin;

struct Symbol {
  Range host_address;
  bool is_kernel;
  const char *name;
  Fatbin *fatbin;
  Bindings bindings;
  Symbol *next;
};

static Ranges symbols;
static pthread_rwlock_t symbols_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t binding_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool exiting;

// Registration has no way to fail.
static void *allocate(size_t size) {
  void *memory = calloc(1, size);
  if (memory) return memory;
  gpupool_complain("out of host memory while registering the program's kernels.");
  _exit(WRAPPER_FAILURE);
}

EXPORT void **__cudaRegisterFatBinary(void *image) {
  Fatbin *fatbin = allocate(sizeof *fatbin);
  fatbin->image = image;
  return (void **)fatbin;
}

EXPORT void __cudaRegisterFatBinaryEnd(Fatbin *fatbin) { (void)fatbin; }

static void add_symbol(Fatbin *fatbin, const void *host_address, const char *name, bool is_kernel) {
  Symbol *symbol = allocate(sizeof *symbol);
  *symbol = (Symbol){{(uint64_t)host_address, 1}, is_kernel, name, fatbin, NULL, fatbin->symbols};
  fatbin->symbols = symbol;
  pthread_rwlock_wrlock(&symbols_lock);
  ranges_add(&symbols, &symbol->host_address);  // of a template used in several files, the first serves
  pthread_rwlock_unlock(&symbols_lock);
}

// nvcc passes further arguments to these, none of them needed.
EXPORT void __cudaRegisterFunction(Fatbin *fatbin, const void *host_function, void *unused,
                                   const char *name) {
  (void)unused;
  add_symbol(fatbin, host_function, name, true);
}

EXPORT void __cudaRegisterVar(Fatbin *fatbin, const void *host_variable, void *unused, const char *name) {
  (void)unused;
  add_symbol(fatbin, host_variable, name, false);
}

EXPORT void __cudaRegisterManagedVar(Fatbin *fatbin) { fatbin->has_managed_variables = true; }

// Host code calls this just before it touches a __managed__ variable, and does not look at the result.
EXPORT char __cudaInitModule(void) {
  gpupool_complain(
      "__managed__ variables are not served, and the program cannot go on without one. "
      "Use a __device__ variable, or run the program natively on a machine with a GPU.");
  exit(WRAPPER_FAILURE);
}

static void free_bindings(Binding *binding) {
  for (Binding *next; binding; binding = next) {
    next = binding->next;
    free(binding);
  }
}

// At exit the executors end anyway, and other threads and exit handlers may still launch.
EXPORT void __cudaUnregisterFatBinary(Fatbin *fatbin) {
  if (exiting) return;
  for (Binding *binding = fatbin->bindings; binding; binding = binding->next) cuModuleUnload(binding->module);
  pthread_rwlock_wrlock(&symbols_lock);
  for (Symbol *symbol = fatbin->symbols, *next; symbol; symbol = next) {
    next = symbol->next;
    ranges_remove(&symbols, &symbol->host_address);
    free_bindings(symbol->bindings);
    free(symbol);
  }
  pthread_rwlock_unlock(&symbols_lock);
  free_bindings(fatbin->bindings);
  free(fatbin);
}

static Symbol *registered(const void *host_address, bool is_kernel) {
  pthread_rwlock_rdlock(&symbols_lock);
  Symbol *symbol = ranges_at(&symbols, (uint64_t)host_address);
  pthread_rwlock_unlock(&symbols_lock);
  return symbol && symbol->is_kernel == is_kernel ? symbol : NULL;
}

Symbol *registered_kernel(const void *host_address) { return registered(host_address, true); }
Symbol *registered_variable(const void *host_address) { return registered(host_address, false); }

// The newest comes first. One whose module is gone is from before a device reset.
static Binding *find_binding(Binding *binding, CUcontext context) {
  while (binding && binding->context != context) binding = binding->next;
  return binding && gpupool_module_is_loaded(binding->module) ? binding : NULL;
}

static void add_binding(Bindings *bindings, Binding binding) {
  Binding *kept = allocate(sizeof *kept);
  *kept = binding;
  kept->next = *bindings;
  *bindings = kept;
}

static void note_exit(void) { exiting = true; }

static CUresult load_module(Fatbin *fatbin, Binding *binding) {
  if (fatbin->has_managed_variables) return NOT_SERVED("a module with __managed__ variables");
  TRY(cuModuleLoadFatBinary(&binding->module, fatbin->image));
  add_binding(&fatbin->bindings, *binding);
  atexit(note_exit);  // after this fatbin's own handler was set, so that it runs before it
  return CUDA_SUCCESS;
}

static CUresult resolve(Symbol *symbol, CUcontext context) {
  Binding binding = {.context = context, .name = symbol->name};
  const Binding *loaded = find_binding(symbol->fatbin->bindings, context);
  if (loaded)
    binding.module = loaded->module;
  else
    TRY(load_module(symbol->fatbin, &binding));
  TRY(symbol->is_kernel
          ? cuModuleGetFunction(&binding.function, binding.module, symbol->name)
          : gpupool_variable_alias(binding.module, symbol->name, &binding.alias, &binding.size));
  add_binding(&symbol->bindings, binding);
  return CUDA_SUCCESS;
}

CUresult symbol_bind(Symbol *symbol, const Binding **binding) {
  CUcontext context;
  TRY(bind_context());
  TRY(cuCtxGetCurrent(&context));
  if ((*binding = find_binding(symbol->bindings, context))) return CUDA_SUCCESS;
  pthread_mutex_lock(&binding_lock);
  CUresult result = find_binding(symbol->bindings, context) ? CUDA_SUCCESS : resolve(symbol, context);
  pthread_mutex_unlock(&binding_lock);
  TRY(result);
  *binding = find_binding(symbol->bindings, context);
  return *binding ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}
