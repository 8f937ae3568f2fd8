// Contexts exist in the shim alone. All those of a vGPU share its executor's one real context, and each
// owns what was created in it.
#include <stdlib.h>

#include "allocations.h"
#include "core/session.h"
#include "private.h"
#include "settings.h"
#include "waits.h"

#define MAX_STACK_DEPTH 64
#define CONTEXT_API_VERSION 3020

static __thread struct {
  Context *contexts[MAX_STACK_DEPTH];
  int depth;
} stack;

static struct {
  Context context;
  int users;
} primaries[MAX_VGPUS];
static _Atomic int active_contexts[MAX_VGPUS];
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;

CUresult context_current(Context **context) {
  TRY(session_check());
  if (!stack.depth) return CUDA_ERROR_INVALID_CONTEXT;
  *context = stack.contexts[stack.depth - 1];
  return (*context)->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult given_or_current(CUcontext handle, Context **context) {
  return handle ? context_find(handle, context) : context_current(context);
}

static CUresult activate(Context *context, Vgpu *vgpu) {
  TRY(vgpu_attach(vgpu));
  context->vgpu = vgpu;
  if (!context->handle) {
    ObjectId id;
    TRY(handle_create(KIND_CONTEXT, context, 0, &id));
    context->handle = handle_of(id);
  }
  if (!atomic_exchange(&context->active, true)) active_contexts[vgpu->number]++;
  return CUDA_SUCCESS;
}

static void deactivate(Context *context) {
  if (!context->active) return;
  wait_for_device(context->vgpu);
  for (ObjectId id = FIRST_OBJECT; id < handle_limit(); id++) {
    Handle *entry = handle_entry(id);
    if (entry->context != context) continue;
    if (entry->destroy)
      entry->destroy(handle_of(id));
    else if (entry->kind == KIND_STREAM)
      cuStreamDestroy_v2(handle_of(id));
    else if (entry->kind == KIND_EVENT)
      cuEventDestroy_v2(handle_of(id));
    else if (entry->kind == KIND_MODULE)
      cuModuleUnload(handle_of(id));
  }
  allocations_end_context(context);
  context->active = false;
  if (!--active_contexts[context->vgpu->number]) settings_restore(context->vgpu);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&primaries_lock);
  CUresult result = activate(&primaries[device].context, vgpu);
  if (!result) {
    primaries[device].users++;
    *handle = primaries[device].context.handle;
  }
  pthread_mutex_unlock(&primaries_lock);
  return result;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  pthread_mutex_lock(&primaries_lock);
  bool retained = primaries[device].users;
  if (retained && !--primaries[device].users) deactivate(&primaries[device].context);
  pthread_mutex_unlock(&primaries_lock);
  return retained ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  pthread_mutex_lock(&primaries_lock);
  deactivate(&primaries[device].context);
  primaries[device].context.flags = 0;
  pthread_mutex_unlock(&primaries_lock);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (!flags || !active) return CUDA_ERROR_INVALID_VALUE;
  *flags = primaries[device].context.flags;
  *active = primaries[device].context.active;
  return CUDA_SUCCESS;
}

// The flags are hints on how to wait. They are kept to be read back; the ring has its own way of waiting.
CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (flags & ~CU_CTX_FLAGS_MASK) return CUDA_ERROR_INVALID_VALUE;
  primaries[device].context.flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (!handle || flags & ~CU_CTX_FLAGS_MASK) return CUDA_ERROR_INVALID_VALUE;
  // Never freed once it has a handle: other threads' stacks may still hold it.
  Context *context = calloc(1, sizeof *context);
  CUresult result = context ? activate(context, vgpu) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    free(context);
    return result;
  }
  context->flags = flags;
  return cuCtxPushCurrent_v2(*handle = context->handle);
}

CUresult cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *parameters, unsigned flags, CUdevice device) {
  if (parameters && (parameters->numExecAffinityParams || parameters->cigParams))
    return NOT_SERVED("cuCtxCreate with affinity or graphics parameters");
  return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
  Context *context = NULL;
  ObjectId id;
  TRY(session_check());
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  if (handle_find(handle, KIND_CONTEXT, &context, &id) ||
      context == &primaries[context->vgpu->number].context)
    return CUDA_ERROR_INVALID_CONTEXT;
  deactivate(context);
  handle_release(id);
  if (stack.depth && stack.contexts[stack.depth - 1] == context) stack.depth--;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  Context *context;
  TRY(context_find(handle, &context));
  if (stack.depth == MAX_STACK_DEPTH) return NOT_SERVED("a stack of more than 64 contexts");
  stack.contexts[stack.depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle) {
  TRY(session_check());
  if (!stack.depth) return CUDA_ERROR_INVALID_CONTEXT;
  stack.depth--;
  if (handle) *handle = stack.contexts[stack.depth]->handle;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  Context *context;
  TRY(handle ? context_find(handle, &context) : session_check());
  if (stack.depth) stack.depth--;
  return handle ? cuCtxPushCurrent_v2(handle) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle) {
  TRY(session_check());
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  *handle = stack.depth ? stack.contexts[stack.depth - 1]->handle : NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle) {
  Context *context;
  TRY(given_or_current(handle, &context));
  if (!device) return CUDA_ERROR_INVALID_VALUE;
  *device = context->vgpu->number;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, NULL); }

CUresult cuCtxGetFlags(unsigned *flags) {
  Context *context;
  TRY(context_current(&context));
  if (!flags) return CUDA_ERROR_INVALID_VALUE;
  *flags = context->flags;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned *version) {
  Context *context;
  TRY(given_or_current(handle, &context));
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = CONTEXT_API_VERSION;
  return CUDA_SUCCESS;
}
