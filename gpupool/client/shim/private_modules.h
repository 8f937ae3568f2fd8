// What the driver shim offers the runtime's registry, beyond the driver API.
#pragma once
#include <stdbool.h>

#include "cuda_abi.h"

// A library for what nvcc's start-up code registers. It is neither copied nor read before it is loaded.
EXPORT CUresult gpupool_library_adopt(CUlibrary *library, const void *image, bool has_managed_variables);
// The function that a CUkernel stands for in the current context. A function stands for itself.
EXPORT CUresult gpupool_function_of(const void *function_or_kernel, CUfunction *function);
// Null unless the function is a library's.
EXPORT CUkernel gpupool_kernel_of(CUfunction function);
