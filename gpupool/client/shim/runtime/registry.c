#include "registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "private_modules.h"
#include "ranges.h"

typedef Binding *_Atomic Bindings;

typedef struct {
  const void *image;  // first, because nvcc's code may read it through the handle
  CUlibrary library;  // from its first use
  Symbol *symbols;
  bool has_managed_variables;
} Fatbin;

struct Symbol {
  Range host_address;
  bool is_kernel;
  void **managed_pointer;  // through which host code reaches a __managed__ variable
  const char *name;
  Fatbin *fatbin;
  Bindings bindings;
  Symbol *next;
};

static Ranges symbols;
static pthread_rwlock_t symbols_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t binding_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool exiting, exit_is_watched;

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
  exit_is_watched = false;
  return (void **)fatbin;
}

EXPORT void __cudaRegisterFatBinaryEnd(Fatbin *fatbin) { (void)fatbin; }

static Symbol *add_symbol(Fatbin *fatbin, const char *name, bool is_kernel) {
  Symbol *symbol = allocate(sizeof *symbol);
  *symbol = (Symbol){.is_kernel = is_kernel, .name = name, .fatbin = fatbin, .next = fatbin->symbols};
  return fatbin->symbols = symbol;
}

static void publish(Symbol *symbol, const void *host_address) {
  symbol->host_address = (Range){(uint64_t)host_address, 1};
  pthread_rwlock_wrlock(&symbols_lock);
  ranges_add(&symbols, &symbol->host_address);  // of a template used in several files, the first serves
  pthread_rwlock_unlock(&symbols_lock);
}

// nvcc passes further arguments to these, none of them needed.
EXPORT void __cudaRegisterFunction(Fatbin *fatbin, const void *host_function, void *unused,
                                   const char *name) {
  (void)unused;
  publish(add_symbol(fatbin, name, true), host_function);
}

EXPORT void __cudaRegisterVar(Fatbin *fatbin, const void *host_variable, void *unused, const char *name) {
  (void)unused;
  publish(add_symbol(fatbin, name, false), host_variable);
}

EXPORT void __cudaRegisterManagedVar(Fatbin *fatbin, void **pointer, void *unused, const char *name) {
  (void)unused;
  add_symbol(fatbin, name, false)->managed_pointer = pointer;
  fatbin->has_managed_variables = true;
}

static void note_exit(void) { exiting = true; }

// Needs the binding lock.
static CUresult open_library(Fatbin *fatbin) {
  if (fatbin->library) return CUDA_SUCCESS;
  // After the handlers of all fatbins so far, so that it runs before them.
  if (!atomic_exchange(&exit_is_watched, true)) atexit(note_exit);
  return gpupool_library_adopt(&fatbin->library, fatbin->image, fatbin->has_managed_variables);
}

static CUresult place_managed_variables(Fatbin *fatbin) {
  TRY(open_library(fatbin));
  for (Symbol *symbol = fatbin->symbols; symbol; symbol = symbol->next) {
    if (!symbol->managed_pointer || symbol->host_address.start) continue;
    CUdeviceptr address;
    TRY(cuLibraryGetManaged(&address, NULL, fatbin->library, symbol->name));
    publish(symbol, *symbol->managed_pointer = (void *)address);
  }
  return CUDA_SUCCESS;
}

// Host code calls this just before it first touches a __managed__ variable, and goes on whatever it says.
EXPORT char __cudaInitModule(Fatbin *fatbin) {
  if (!fatbin) return false;
  CUresult result = bind_context();
  pthread_mutex_lock(&binding_lock);
  if (!result) result = place_managed_variables(fatbin);
  pthread_mutex_unlock(&binding_lock);
  if (!result) return true;
  gpupool_complain("the program cannot go on without its __managed__ variables, which failed to load (%s).",
                   cudaGetErrorName((cudaError_t)result));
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
  if (fatbin->library) cuLibraryUnload(fatbin->library);
  pthread_rwlock_wrlock(&symbols_lock);
  for (Symbol *symbol = fatbin->symbols, *next; symbol; symbol = next) {
    next = symbol->next;
    ranges_remove(&symbols, &symbol->host_address);
    free_bindings(symbol->bindings);
    free(symbol);
  }
  pthread_rwlock_unlock(&symbols_lock);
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

// A kernel's function is had through its CUkernel, so that it has what was set on that.
static CUresult find_function(const Symbol *symbol, CUfunction *function) {
  CUkernel kernel;
  TRY(cuLibraryGetKernel(&kernel, symbol->fatbin->library, symbol->name));
  return cuKernelGetFunction(function, kernel);
}

static CUresult resolve(Symbol *symbol, CUcontext context) {
  Binding binding = {.context = context, .name = symbol->name};
  TRY(open_library(symbol->fatbin));
  TRY(cuLibraryGetModule(&binding.module, symbol->fatbin->library));
  TRY(symbol->is_kernel
          ? find_function(symbol, &binding.function)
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

CUresult symbol_kernel(Symbol *symbol, CUkernel *kernel) {
  const Binding *binding;
  TRY(symbol_bind(symbol, &binding));
  return cuLibraryGetKernel(kernel, symbol->fatbin->library, symbol->name);
}

int kernel_function(const void *kernel, CUfunction *function) {
  const Binding *binding;
  Symbol *symbol = registered_kernel(kernel);
  if (!symbol) {
    TRY(bind_context());
    return gpupool_function_of(kernel, function);
  }
  TRY(symbol_bind(symbol, &binding));
  *function = binding->function;
  return cudaSuccess;
}

typedef struct {
  CUfunction function;
  const void *origin;
} Search;

static void look_for_function(const Range *host_address, void *argument) {
  Search *search = argument;
  for (const Binding *binding = ((const Symbol *)host_address)->bindings; binding; binding = binding->next)
    if (binding->function == search->function) search->origin = (const void *)host_address->start;
}

const void *function_origin(CUfunction function) {
  if (!function) return NULL;
  Search search = {function, gpupool_kernel_of(function)};
  pthread_rwlock_rdlock(&symbols_lock);
  ranges_each(&symbols, look_for_function, &search);
  pthread_rwlock_unlock(&symbols_lock);
  return search.origin ? search.origin : function;
}
