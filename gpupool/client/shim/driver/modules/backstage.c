#include "backstage.h"

static Context contexts[MAX_VGPUS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult open_backstage(Context *context, Vgpu *vgpu) {
  ObjectId id;
  context->vgpu = vgpu;
  TRY(handle_create(KIND_CONTEXT, context, 0, &id));
  context->handle = handle_of(id);
  context->active = true;
  return CUDA_SUCCESS;
}

CUresult backstage_find(Vgpu *vgpu, Context **context) {
  TRY(vgpu_attach(vgpu));
  *context = &contexts[vgpu->number];
  pthread_mutex_lock(&lock);
  CUresult result = (*context)->active ? CUDA_SUCCESS : open_backstage(*context, vgpu);
  pthread_mutex_unlock(&lock);
  return result;
}

CUresult context_for_query(Context **context) {
  Vgpu *vgpu;
  if (context_current(context) == CUDA_SUCCESS) return CUDA_SUCCESS;
  TRY(vgpu_find(0, &vgpu));
  return backstage_find(vgpu, context);
}
