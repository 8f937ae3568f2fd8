// Modules, their kernels and variables.
#include <string.h>

#include "driver.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define FATBIN_WRAPPER_MAGIC "\xb1\x43\x62\x46"

// The driver takes no length, so an image must not claim more bytes than came, nor point elsewhere.
static bool ends_in_time(const char *image, size_t size) {
  struct {
    char magic[4];
    uint16_t version, header_size;
    uint64_t size;
  } header = {0};
  memcpy(&header, image, size < sizeof header ? size : sizeof header);
  if (!memcmp(header.magic, FATBIN_MAGIC, 4))
    return range_holds((Range){0, size}, header.header_size, header.size);
  if (!memcmp(header.magic, FATBIN_WRAPPER_MAGIC, 4)) return false;
  return !memcmp(header.magic, "\177ELF", 4) || memchr(image, 0, size);
}

CUresult serve_gpLoadModule(Object *module, const void *image, size_t size) {
  if (!ends_in_time(image, size)) return CUDA_ERROR_INVALID_IMAGE;
  return driver.cuModuleLoadData((CUmodule *)&module->real, image);
}

CUresult serve_gpFindKernel(Object *function, Object *module, const char *name, KernelFacts *facts) {
  TRY(driver.cuModuleGetFunction((CUfunction *)&function->real, module->real, name));
  TRY(driver.cuFuncGetAttribute(&facts->max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                function->real));
  TRY(driver.cuFuncGetAttribute(&facts->max_dynamic_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                function->real));
  for (size_t offset, size;
       !driver.cuFuncGetParamInfo(function->real, facts->parameter_count, &offset, &size);) {
    if (facts->parameter_count == MAX_KERNEL_PARAMETERS) return CUDA_ERROR_NOT_SUPPORTED;
    facts->parameters[facts->parameter_count++] = (KernelParameter){offset, size};
  }
  return CUDA_SUCCESS;
}

CUresult serve_gpFindVariable(Object *variable, Object *module, const char *name, size_t *size) {
  CUdeviceptr address;
  TRY(driver.cuModuleGetGlobal_v2(&address, size, module->real, name));
  variable->range = (Range){address, *size};
  return CUDA_SUCCESS;
}

CUresult serve_gpForgetVariable(Object *variable) {
  (void)variable;
  return CUDA_SUCCESS;
}

CUresult serve_gpLocateVariable(Object *variable, CUdeviceptr *address) {
  *address = variable->range.start;
  return CUDA_SUCCESS;
}

CUresult serve_gpHoldVariable(Object *variable, CUdeviceptr address) {
  bool held = variable->range.start == address && ranges_add(&journal.memory, &variable->range);
  return held ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
