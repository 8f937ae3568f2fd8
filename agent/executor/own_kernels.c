#include "own_kernels.h"

#include <pthread.h>

#include "driver.h"

#define EMBED(name, path)   \
  extern const char name[]; \
  __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(survey_ptx, "agent/executor/survey.ptx");
EMBED(mirror_ptx, "agent/executor/mirrors/kernels.ptx");

OwnKernels own_kernels;

static CUresult load(void) {
  CUmodule survey, mirrors;
  TRY(driver.cuModuleLoadData(&survey, survey_ptx));
  TRY(driver.cuModuleLoadData(&mirrors, mirror_ptx));
  TRY(driver.cuModuleGetFunction(&own_kernels.survey, survey, "survey"));
  TRY(driver.cuModuleGetFunction(&own_kernels.collect, mirrors, "collect"));
  return driver.cuModuleGetFunction(&own_kernels.apply, mirrors, "apply");
}

CUresult own_kernels_load(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  CUresult result = own_kernels.apply ? CUDA_SUCCESS : load();
  pthread_mutex_unlock(&lock);
  return result;
}
