// Starting up, error names, and finding calls by name.
#include <string.h>

#include "core/session.h"
#include "entry_point.h"
#include "private.h"

#define SERVED_VERSION 13000
#define PER_THREAD_DEFAULT_STREAM 2

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : session_start(); }

CUresult cuDriverGetVersion(int *version) {
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = SERVED_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  if (!name) return CUDA_ERROR_INVALID_VALUE;
  *name = NULL;
#define MATCH(code) \
  if (error == code) *name = #code;
  EACH_CUresult(MATCH) return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Programs and their users search output for these words. Rarer errors are described by their names.
const char *gpupool_error_text(int code) {
  switch (code) {
    case CUDA_SUCCESS:
      return "no error";
    case CUDA_ERROR_INVALID_VALUE:
      return "invalid argument";
    case CUDA_ERROR_OUT_OF_MEMORY:
      return "out of memory";
    case CUDA_ERROR_NOT_INITIALIZED:
      return "initialization error";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      return "CUDA-capable device(s) is/are busy or unavailable";
    case CUDA_ERROR_NO_DEVICE:
      return "no CUDA-capable device is detected";
    case CUDA_ERROR_INVALID_DEVICE:
      return "invalid device ordinal";
    case CUDA_ERROR_INVALID_CONTEXT:
      return "invalid device context";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      return "no kernel image is available for execution on the device";
    case CUDA_ERROR_INVALID_HANDLE:
      return "invalid resource handle";
    case CUDA_ERROR_NOT_FOUND:
      return "named symbol not found";
    case CUDA_ERROR_NOT_READY:
      return "device not ready";
    case CUDA_ERROR_ILLEGAL_ADDRESS:
      return "an illegal memory access was encountered";
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
      return "too many resources requested for launch";
    case CUDA_ERROR_ASSERT:
      return "device-side assert triggered";
    case CUDA_ERROR_MISALIGNED_ADDRESS:
      return "misaligned address";
    case CUDA_ERROR_LAUNCH_FAILED:
      return "unspecified launch failure";
    case CUDA_ERROR_NOT_SUPPORTED:
      return "operation not supported";
    case CUDA_ERROR_UNKNOWN:
      return "unknown error";
    default:
      return NULL;
  }
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  TRY(cuGetErrorName(error, text));
  if (gpupool_error_text(error)) *text = gpupool_error_text(error);
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *call, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
  if (!call || !function) return CUDA_ERROR_INVALID_VALUE;
  bool known = false, per_thread = flags & PER_THREAD_DEFAULT_STREAM;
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

CUresult cuGetExportTable(const void **table, const CUuuid *id) {
  (void)id;
  static atomic_bool named;
  if (table) *table = NULL;
  if (!atomic_exchange(&named, true))
    gpupool_complain(
        "this program needs the driver's private tables, which are not served. A statically linked "
        "CUDA runtime does, and so do libraries such as cuBLAS. Build with CUDA 13's `nvcc -cudart shared`.");
  return CUDA_ERROR_NOT_SUPPORTED;
}

// For exports.h.
int refuse_call(const char *call, atomic_bool *named) { return gpupool_unserved(call, named); }
