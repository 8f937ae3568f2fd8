// Contexts exist in the shim alone. All those of a vGPU share its executor's one real context, and each
// owns what was created in it.
#include <stdlib.h>

#include "allocations.h"
#include "context_stacks.h"
#include "core/session.h"
#include "private.h"
#include "settings.h"
#include "visible.h"
#include "waits.h"

#define CONTEXT_API_VERSION 3020

// Every Context is the head of one of these.
typedef struct {
  Context context;
  _Atomic int users;
  unsigned long long id;
} Counted;

static Counted primaries[MAX_VGPUS];
static _Atomic int active_contexts[MAX_VGPUS];
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;

static Counted *counted(Context *context) { return (Counted *)context; }

static bool is_primary(const Context *context) {
  return context == &primaries[context->vgpu->number].context;
}

static CUresult find_primary(CUdevice device, Vgpu **vgpu, Counted **primary) {
  TRY(vgpu_find(device, vgpu));
  *primary = &primaries[(*vgpu)->number];
  return CUDA_SUCCESS;
}

// At most one way of waiting may be chosen. It is kept to be read back; the ring has its own way.
static bool are_valid(unsigned flags) {
  return !(flags & ~CU_CTX_FLAGS_MASK) && __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1;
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
  if (context->active) return CUDA_SUCCESS;
  static _Atomic unsigned long long last_id;
  counted(context)->id = ++last_id;
  active_contexts[vgpu->number]++;
  context->active = true;
  return CUDA_SUCCESS;
}

static void deactivate(Context *context) {
  if (!context->active) return;
  bool pushed = !context_push(context);  // some objects can be destroyed only in their own context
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
  if (pushed) context_pop(context);
  context->active = false;
  if (!--active_contexts[context->vgpu->number]) settings_restore(context->vgpu);
}

static void reset_primary(Counted *primary) {
  deactivate(&primary->context);
  primary->context.flags = 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
  Vgpu *vgpu;
  Counted *primary;
  TRY(find_primary(device, &vgpu, &primary));
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&primaries_lock);
  CUresult result = activate(&primary->context, vgpu);
  if (!result) {
    primary->users++;
    *handle = primary->context.handle;
  }
  pthread_mutex_unlock(&primaries_lock);
  return result;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  Vgpu *vgpu;
  Counted *primary;
  TRY(find_primary(device, &vgpu, &primary));
  pthread_mutex_lock(&primaries_lock);
  bool retained = primary->users;
  if (retained && !--primary->users) reset_primary(primary);
  pthread_mutex_unlock(&primaries_lock);
  return retained ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  Vgpu *vgpu;
  Counted *primary;
  TRY(find_primary(device, &vgpu, &primary));
  pthread_mutex_lock(&primaries_lock);
  reset_primary(primary);
  pthread_mutex_unlock(&primaries_lock);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  Vgpu *vgpu;
  Counted *primary;
  TRY(find_primary(device, &vgpu, &primary));
  if (!flags || !active) return CUDA_ERROR_INVALID_VALUE;
  *flags = primary->context.flags;
  *active = primary->context.active;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  Vgpu *vgpu;
  Counted *primary;
  TRY(find_primary(device, &vgpu, &primary));
  if (!are_valid(flags)) return CUDA_ERROR_INVALID_VALUE;
  primary->context.flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  if (!handle || !are_valid(flags)) return CUDA_ERROR_INVALID_VALUE;
  // Never freed once it has a handle: other threads' stacks may still hold it.
  Context *context = calloc(1, sizeof(Counted));
  CUresult result = context ? activate(context, vgpu) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    free(context);
    return result;
  }
  context->flags = flags;
  counted(context)->users = 1;
  *handle = context->handle;
  return context_push(context);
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
  if (handle_find(handle, KIND_CONTEXT, &context, &id) || is_primary(context))
    return CUDA_ERROR_INVALID_CONTEXT;
  deactivate(context);
  handle_release(id);
  context_pop(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxAttach(CUcontext *handle, unsigned flags) {
  Context *context;
  TRY(context_current(&context));
  if (!handle || flags) return CUDA_ERROR_INVALID_VALUE;
  counted(context)->users++;
  *handle = context->handle;
  return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext handle) {
  Context *context;
  TRY(context_current(&context));
  if (context->handle != handle) return CUDA_ERROR_INVALID_CONTEXT;
  if (is_primary(context)) return cuDevicePrimaryCtxRelease_v2(device_ordinal(context->vgpu));
  return --counted(context)->users ? CUDA_SUCCESS : cuCtxDestroy_v2(handle);
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle) {
  Context *context;
  TRY(given_or_current(handle, &context));
  if (!device) return CUDA_ERROR_INVALID_VALUE;
  *device = device_ordinal(context->vgpu);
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

CUresult cuCtxSetFlags(unsigned flags) {
  Context *context;
  TRY(context_current(&context));
  if (!are_valid(flags)) return CUDA_ERROR_INVALID_VALUE;
  context->flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id) {
  Context *context;
  TRY(given_or_current(handle, &context));
  if (!id) return CUDA_ERROR_INVALID_VALUE;
  *id = counted(context)->id;
  return context->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned *version) {
  Context *context;
  TRY(given_or_current(handle, &context));
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = CONTEXT_API_VERSION;
  return CUDA_SUCCESS;
}
