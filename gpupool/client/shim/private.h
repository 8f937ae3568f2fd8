// What the driver shim offers the other shims, beyond the driver API.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "cuda_abi.h"

#define WRAPPER_FAILURE 125  // the status of a program that the shim ends

// Writes one line to stderr, after "gpupool: ".
EXPORT void gpupool_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Names what is not served, unless `named` says that it has been, and returns "not supported".
EXPORT CUresult gpupool_unserved(const char *what, atomic_bool *named);
// The usual text of an error code, which the driver and the runtime mostly share. Null if there is none.
EXPORT const char *gpupool_error_text(int code);
// An address that copies accept for the variable. Unlike its real one, it leaves the vGPU free to move.
EXPORT CUresult gpupool_variable_alias(CUmodule module, const char *name, CUdeviceptr *alias, size_t *size);
EXPORT bool gpupool_module_is_loaded(CUmodule module);
// Sets whether a null stream means this thread's own, and returns what it was.
EXPORT bool gpupool_choose_default_stream(bool per_thread);
// Waits for the work of these two devices, and of the current one.
EXPORT CUresult gpupool_wait_for_peers(CUdevice destination, CUdevice source);

// A copy between peers that names no stream is in order with all the streams, even non-blocking ones.
#define SERIALISED(destination, source, copy)                                           \
  ({                                                                                    \
    CUresult copied_ = gpupool_wait_for_peers(destination, source) ?: (CUresult)(copy); \
    copied_ ?: gpupool_wait_for_peers(destination, source);                             \
  })

#define NOT_SERVED(what)               \
  ({                                   \
    static atomic_bool named_;         \
    gpupool_unserved((what), &named_); \
  })
