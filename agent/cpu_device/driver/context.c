// The primary context, which is the only one.
#include <stdatomic.h>

#include "device.h"
#include "heap.h"
#include "queue.h"

static struct CUctx_st {
  _Atomic CUresult failure;
  _Atomic CUfunc_cache cache_preference;
  _Atomic size_t limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1];
} primary = {.limits = {
                 [CU_LIMIT_STACK_SIZE] = 1024,
                 [CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20,
                 [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
                 [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
                 [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
                 [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
             }};
static _Thread_local CUcontext current;

CUresult context_health(void) {
  TRY(device_ready());
  return primary.failure;
}

CUresult context_ready(void) {
  TRY(context_health());
  return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

void context_fail(CUresult error) {
  atomic_compare_exchange_strong(&primary.failure, &(CUresult){CUDA_SUCCESS}, error);
}

size_t context_limit(CUlimit limit) { return primary.limits[limit]; }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  TRY(device_check(device));
  REQUIRE_VALID(context);
  *context = &primary;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  TRY(device_ready());
  REQUIRE(!context || context == &primary, CUDA_ERROR_INVALID_CONTEXT);
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
  TRY(context_ready());
  queue_wait(queue_last());
  return context_health();
}

static CUresult check_limit(CUlimit limit) {
  TRY(context_ready());
  REQUIRE_VALID((unsigned)limit < CU_LIMIT_MAX);
  return limit <= CU_LIMIT_PERSISTING_L2_CACHE_SIZE ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_LIMIT;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
  TRY(check_limit(limit));
  REQUIRE_VALID(value);
  *value = primary.limits[limit];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  TRY(check_limit(limit));
  REQUIRE_VALID(limit != CU_LIMIT_STACK_SIZE || value <= MAX_LOCAL_SIZE);
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) {
    // A launch that is still queued may be the first to use the heap.
    TRY(cuCtxSynchronize());
    REQUIRE_VALID(!heap_exists());
  }
  primary.limits[limit] = value;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *preference) {
  TRY(context_ready());
  REQUIRE_VALID(preference);
  *preference = primary.cache_preference;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCacheConfig(CUfunc_cache preference) {
  TRY(context_ready());
  REQUIRE_VALID((unsigned)preference <= CU_FUNC_CACHE_PREFER_EQUAL);
  primary.cache_preference = preference;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  TRY(context_ready());
  if (least) *least = 0;
  if (greatest) *greatest = HIGHEST_PRIORITY;
  return CUDA_SUCCESS;
}

// As on any recent GPU, the width of shared memory's banks is fixed.
CUresult cuCtxGetSharedMemConfig(CUsharedconfig *config) {
  TRY(context_ready());
  REQUIRE_VALID(config);
  *config = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetSharedMemConfig(CUsharedconfig config) {
  TRY(context_ready());
  REQUIRE_VALID((unsigned)config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
  return CUDA_SUCCESS;
}

// No cache line persists here.
CUresult cuCtxResetPersistingL2Cache(void) { return context_ready(); }
