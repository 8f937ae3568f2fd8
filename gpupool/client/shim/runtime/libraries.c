// Libraries, and the handles of kernels. Both are the driver's, and so are the numbers of their options.
#include "registry.h"

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image, cudaJitOption *jit_options,
                                void **jit_values, unsigned jit_count, cudaLibraryOption *options,
                                void **values, unsigned count) {
  IN_CONTEXT(cuLibraryLoadData(library, image, (CUjit_option *)jit_options, jit_values, jit_count,
                               (CUlibraryOption *)options, values, count));
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *path, cudaJitOption *jit_options,
                                    void **jit_values, unsigned jit_count, cudaLibraryOption *options,
                                    void **values, unsigned count) {
  IN_CONTEXT(cuLibraryLoadFromFile(library, path, (CUjit_option *)jit_options, jit_values, jit_count,
                                   (CUlibraryOption *)options, values, count));
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { IN_CONTEXT(cuLibraryUnload(library)); }

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name) {
  IN_CONTEXT(cuLibraryGetKernel(kernel, library, name));
}

cudaError_t cudaLibraryGetGlobal(void **address, size_t *size, cudaLibrary_t library, const char *name) {
  IN_CONTEXT(cuLibraryGetGlobal((CUdeviceptr *)address, size, library, name));
}

cudaError_t cudaLibraryGetManaged(void **address, size_t *size, cudaLibrary_t library, const char *name) {
  IN_CONTEXT(cuLibraryGetManaged((CUdeviceptr *)address, size, library, name));
}

cudaError_t cudaLibraryGetKernelCount(unsigned *count, cudaLibrary_t library) {
  IN_CONTEXT(cuLibraryGetKernelCount(count, library));
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t *kernels, unsigned room, cudaLibrary_t library) {
  IN_CONTEXT(cuLibraryEnumerateKernels(kernels, room, library));
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value,
                                            int device) {
  IN_CONTEXT(cuKernelSetAttribute((CUfunction_attribute)attribute, value, kernel, device));
}

cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *host_function) {
  Symbol *symbol = registered_kernel(host_function);
  if (!kernel) return report(cudaErrorInvalidValue);
  return report(symbol ? (int)symbol_kernel(symbol, kernel) : cudaErrorInvalidDeviceFunction);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *host_function) {
  if (!function) return report(cudaErrorInvalidValue);
  int error = kernel_function(host_function, function);
  return report(error == cudaErrorInvalidResourceHandle ? cudaErrorInvalidDeviceFunction : error);
}

cudaError_t cudaFuncGetName(const char **name, const void *kernel) {
  CUfunction function;
  if (!name) return report(cudaErrorInvalidValue);
  if (!kernel) return report(cudaErrorInvalidDeviceFunction);
  REQUIRE(kernel_function(kernel, &function));
  return report(cuFuncGetName(name, function));
}
