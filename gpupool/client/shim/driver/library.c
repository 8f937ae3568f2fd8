// Starting up, and finding calls by name.
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "core/handles.h"
#include "core/session.h"
#include "entry_point.h"
#include "mpi_buffers.h"
#include "private.h"

#define SERVED_VERSION 13000

CUresult cuInit(unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  TRY(session_start());
  pthread_once(&once, mpi_buffers_watch);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = SERVED_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *call, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
  if (!call || !function || version > SERVED_VERSION || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
    return CUDA_ERROR_INVALID_VALUE;
  bool known = false, per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  const EntryPoint *best = NULL;
  for (const EntryPoint *entry = entry_points; entry->call; entry++) {
    if (strcmp(entry->call, call)) continue;
    known = true;
    if (entry->since > version || (entry->per_thread && !per_thread)) continue;
    if (!best || entry->per_thread > best->per_thread ||
        (entry->per_thread == best->per_thread && entry->since >= best->since))
      best = entry;
  }
  *function = best ? best->function : NULL;
  if (status)
    *status = best    ? CU_GET_PROC_ADDRESS_SUCCESS
              : known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                      : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *call, void **function, int version, cuuint64_t flags) {
  TRY(cuGetProcAddress_v2(call, function, version, flags, NULL));
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static const char *file_at(const void *code) {
  Dl_info place;
  struct link_map *object;
  bool in_library = dladdr1(code, &place, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name;
  return basename(in_library ? object->l_name : program_invocation_name);
}

// By how the name of the file that asks begins. NVIDIA's compilers ask only for the sake of a cache.
static struct {
  const char *stem, *complaint;
  atomic_bool named;
} askers[] = {
    {.stem = "libnvrtc"},
    {.stem = "libnvJitLink"},
    {.stem = "libnvvm"},
    {"libnccl", "NCCL is not served. Use the gloo backend, or `gpupool run --direct` on a machine with GPUs.",
     false},
    {"libcupti", "CUPTI is not served, so profilers see no GPU work. For that, use `gpupool run --direct`.",
     false},
    {"",
     "%s needs the driver's private tables, which are not served. Some of NVIDIA's libraries do, as does a "
     "static "
     "CUDA runtime older than 12, or a stripped one of an unknown release. If it is yours, do not strip it, "
     "or "
     "build it with `nvcc -cudart shared`; otherwise use `gpupool run --direct` on a machine with a GPU.",
     false},
};

CUresult cuGetExportTable(const void **table, const CUuuid *id) {
  (void)id;
  const char *caller = file_at(__builtin_return_address(0));
  __typeof__(&*askers) asker = askers;
  while (strncmp(caller, asker->stem, strlen(asker->stem))) asker++;
  if (table) *table = NULL;
  if (asker->complaint && !atomic_exchange(&asker->named, true)) gpupool_complain(asker->complaint, caller);
  return CUDA_ERROR_NOT_SUPPORTED;
}

// No profiler can attach through the private tables, and without one these have nothing to do.
CUresult cuProfilerStart(void) {
  Context *context;
  return context_current(&context);
}

CUresult cuProfilerStop(void) { return cuProfilerStart(); }

// For exports.h.
int refuse_call(const char *call, atomic_bool *named) { return gpupool_unserved(call, named); }
