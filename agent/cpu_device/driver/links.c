// Linking. The product is PTX, which is this device's machine code.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit.h"
#include "translator.h"

struct CUlinkState_st {
  Jit jit;
  char *inputs;  // laid out as gpupool_ptx/inputs.py says
  size_t inputs_size;
  char *product;
};

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *created) {
  Jit jit = {0};
  TRY(context_ready());
  REQUIRE_VALID(created);
  TRY(jit_read(&jit, count, options, values));
  REQUIRE(*created = calloc(1, sizeof **created), CUDA_ERROR_OUT_OF_MEMORY);
  (*created)->jit = jit;
  return CUDA_SUCCESS;
}

CUresult cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void *bytes, size_t size, const char *name,
                          unsigned count, CUjit_option *options, void **values) {
  (void)name;
  REQUIRE(link, CUDA_ERROR_INVALID_HANDLE);
  REQUIRE_VALID(bytes && size && (unsigned)type <= CU_JIT_INPUT_LIBRARY);
  Jit jit = link->jit;
  TRY(jit_read(&jit, count, options, values));
  uint64_t head[] = {type, size};
  size_t total = link->inputs_size + sizeof head + size;
  char *inputs = realloc(link->inputs, total), path[PATH_MAX];
  REQUIRE(inputs, CUDA_ERROR_OUT_OF_MEMORY);
  link->inputs = inputs;
  memcpy(mempcpy(inputs + link->inputs_size, head, sizeof head), bytes, size);
  TRY(jit_translate(&jit, inputs, total, "--check", path));
  link->inputs_size = total;
  return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState link, void **product, size_t *size) {
  char path[PATH_MAX];
  REQUIRE(link, CUDA_ERROR_INVALID_HANDLE);
  TRY(jit_translate(&link->jit, link->inputs ? link->inputs : "", link->inputs_size, "--link", path));
  FILE *file = fopen(path, "re");
  REQUIRE(file, CUDA_ERROR_OPERATING_SYSTEM);
  free(link->product);
  link->product = NULL;
  ssize_t length = getdelim(&link->product, &(size_t){0}, 0, file);
  fclose(file);
  REQUIRE(length > 0, CUDA_ERROR_OPERATING_SYSTEM);
  if (product) *product = link->product;
  if (size) *size = length + 1;
  return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link) {
  REQUIRE(link, CUDA_ERROR_INVALID_HANDLE);
  free(link->inputs);
  free(link->product);
  free(link);
  return CUDA_SUCCESS;
}
