#include "context_stacks.h"

#include "core/session.h"
#include "private.h"

#define MAX_DEPTH 1024

static __thread struct {
  int depth;
  Context *contexts[MAX_DEPTH];
} stack;

static Context *top(void) { return stack.depth ? stack.contexts[stack.depth - 1] : NULL; }

CUresult context_current(Context **context) {
  TRY(session_check());
  if (!stack.depth) return CUDA_ERROR_INVALID_CONTEXT;
  *context = top();
  return (*context)->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_push(Context *context) {
  if (stack.depth == MAX_DEPTH) return NOT_SERVED("a stack of more than 1,024 contexts");
  stack.contexts[stack.depth++] = context;
  return CUDA_SUCCESS;
}

void context_pop(const Context *context) {
  if (top() == context) stack.depth--;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  Context *context;
  TRY(session_check());
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  TRY(context_find(handle, &context));
  return context_push(context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle) {
  TRY(session_check());
  if (!stack.depth) return CUDA_ERROR_INVALID_CONTEXT;
  if (handle) *handle = top()->handle;
  stack.depth--;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  Context *context;
  TRY(handle ? context_find(handle, &context) : session_check());
  if (stack.depth) stack.depth--;
  return handle ? context_push(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle) {
  TRY(session_check());
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  *handle = stack.depth ? top()->handle : NULL;
  return CUDA_SUCCESS;
}
