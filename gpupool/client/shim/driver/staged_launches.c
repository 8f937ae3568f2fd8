// The driver's first way to launch, in which a function keeps its block's shape and its parameters.
#include <stdlib.h>

#include "kernel.h"

// What CUDA lets a program stage for a kernel that declares less.
#define USUAL_PARAMETER_ROOM 4096
#define MAX_BLOCK_THREADS 1024

typedef struct Stage {
  CUfunction function;
  unsigned block[3], shared_bytes;
  size_t room;
  struct Stage *next;
  char parameters[];
} Stage;

static Stage *stages;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static Stage *add_stage(const Function *function) {
  for (Stage **link = &stages, *stage; (stage = *link);) {
    Function other;
    if (function_resolve(stage->function, NULL, &other)) {
      *link = stage->next;
      free(stage);
    } else {
      link = &stage->next;
    }
  }
  size_t declared = function->kernel->parameter_bytes;
  size_t room = declared > USUAL_PARAMETER_ROOM ? declared : USUAL_PARAMETER_ROOM;
  Stage *stage = calloc(1, sizeof *stage + room);
  if (!stage) return NULL;
  *stage = (Stage){.function = function->handle, .block = {1, 1, 1}, .room = room, .next = stages};
  return stages = stage;
}

static CUresult find_stage(CUfunction handle, Stage **stage) {
  Function function;
  TRY(function_resolve(handle, NULL, &function));
  pthread_mutex_lock(&lock);
  for (*stage = stages; *stage && (*stage)->function != function.handle;) *stage = (*stage)->next;
  if (!*stage) *stage = add_stage(&function);
  pthread_mutex_unlock(&lock);
  return *stage ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuFuncSetBlockShape(CUfunction function, int x, int y, int z) {
  Stage *stage;
  TRY(find_stage(function, &stage));
  if (x <= 0 || y <= 0 || z <= 0 || (double)x * y * z > MAX_BLOCK_THREADS) return CUDA_ERROR_INVALID_VALUE;
  stage->block[0] = x, stage->block[1] = y, stage->block[2] = z;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetSharedSize(CUfunction function, unsigned bytes) {
  Stage *stage;
  TRY(find_stage(function, &stage));
  stage->shared_bytes = bytes;
  return CUDA_SUCCESS;
}

// A launch takes as many bytes as the kernel declares.
CUresult cuParamSetSize(CUfunction function, unsigned bytes) {
  Stage *stage;
  TRY(find_stage(function, &stage));
  return bytes > stage->room ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuParamSetv(CUfunction function, int offset, void *bytes, unsigned size) {
  Stage *stage;
  TRY(find_stage(function, &stage));
  if (offset < 0 || (size_t)offset + size > stage->room || (size && !bytes)) return CUDA_ERROR_INVALID_VALUE;
  if (size) memcpy(stage->parameters + offset, bytes, size);
  return CUDA_SUCCESS;
}

CUresult cuParamSeti(CUfunction function, int offset, unsigned value) {
  return cuParamSetv(function, offset, &value, sizeof value);
}

CUresult cuParamSetf(CUfunction function, int offset, float value) {
  return cuParamSetv(function, offset, &value, sizeof value);
}

CUresult cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
  Stage *stage;
  TRY(find_stage(function, &stage));
  void *extra[] = {EXTRA_BUFFER_POINTER, stage->parameters, EXTRA_BUFFER_SIZE, &stage->room, NULL};
  return cuLaunchKernel(function, width, height, 1, stage->block[0], stage->block[1], stage->block[2],
                        stage->shared_bytes, stream, NULL, extra);
}

CUresult cuLaunchGrid(CUfunction function, int width, int height) {
  return cuLaunchGridAsync(function, width, height, NULL);
}

CUresult cuLaunch(CUfunction function) { return cuLaunchGrid(function, 1, 1); }
