// Pools themselves: making and choosing them, and their attributes.
#include <stdlib.h>

#include "core/session.h"
#include "driver/visible.h"
#include "pool.h"
#include "private.h"

pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;
Pool *_Atomic first_pool;

static struct {
  Pool *by_default, *chosen;
} devices[MAX_VGPUS];

static CUresult create(Vgpu *vgpu, Pool **pool) {
  ObjectId id;
  // Never freed: the pieces that outlive a pool still name it.
  Pool *created = calloc(1, sizeof *created), **detail = malloc(sizeof *detail);
  CUresult result =
      created && detail ? handle_create(KIND_POOL, device_context(vgpu), 0, &id) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    free(created);
    free(detail);
    return result;
  }
  *created = (Pool){.handle = handle_of(id), .vgpu = vgpu, .next = first_pool};
  handle_entry(id)->detail = detail;
  first_pool = *pool = *detail = created;
  return CUDA_SUCCESS;
}

static CUresult create_unless_there(Vgpu *vgpu, Pool **pool) {
  pthread_mutex_lock(&pools_lock);
  CUresult result = *pool ? CUDA_SUCCESS : create(vgpu, pool);
  pthread_mutex_unlock(&pools_lock);
  return result;
}

static CUresult find_handle(CUmemoryPool handle, ObjectId *id) {
  CUresult result = handle_find(handle, KIND_POOL, &(Context *){NULL}, id);
  return result == CUDA_ERROR_INVALID_HANDLE ? CUDA_ERROR_INVALID_VALUE : result;
}

CUresult pool_find(CUmemoryPool handle, Pool **pool) {
  ObjectId id;
  TRY(find_handle(handle, &id));
  *pool = *(Pool **)handle_entry(id)->detail;
  return CUDA_SUCCESS;
}

CUresult pool_current(Vgpu *vgpu, Pool **pool) {
  TRY(create_unless_there(vgpu, &devices[vgpu->number].by_default));
  *pool = devices[vgpu->number].chosen ?: devices[vgpu->number].by_default;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *handle, CUdevice device) {
  Vgpu *vgpu;
  Pool *pool;
  TRY(vgpu_find(device, &vgpu));
  TRY(handle ? pool_current(vgpu, &pool) : CUDA_ERROR_INVALID_VALUE);
  *handle = pool->handle;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *handle, CUdevice device) {
  TRY(cuDeviceGetMemPool(handle, device));
  *handle = devices[visible_number(device)].by_default->handle;
  return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool handle) {
  Vgpu *vgpu;
  Pool *pool;
  TRY(vgpu_find(device, &vgpu));
  TRY(pool_find(handle, &pool));
  if (pool->vgpu != vgpu) return CUDA_ERROR_INVALID_VALUE;
  devices[vgpu->number].chosen = pool;
  return CUDA_SUCCESS;
}

static CUresult check_kind(const CUmemLocation *location, CUmemAllocationType type) {
  if (!location || !location->type || !type) return CUDA_ERROR_INVALID_VALUE;
  if (location->type != CU_MEM_LOCATION_TYPE_DEVICE || type != CU_MEM_ALLOCATION_TYPE_PINNED)
    return NOT_SERVED("a pool of host or managed memory");
  TRY(session_check());
  return visible_number(location->id) < 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemGetMemPool(CUmemoryPool *handle, CUmemLocation *location, CUmemAllocationType type) {
  return check_kind(location, type) ?: cuDeviceGetMemPool(handle, location->id);
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *handle, CUmemLocation *location, CUmemAllocationType type) {
  return check_kind(location, type) ?: cuDeviceGetDefaultMemPool(handle, location->id);
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool handle) {
  return check_kind(location, type) ?: cuDeviceSetMemPool(location->id, handle);
}

CUresult cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties) {
  Vgpu *vgpu;
  Pool *pool = NULL;
  if (!handle || !properties) return CUDA_ERROR_INVALID_VALUE;
  TRY(check_kind(&properties->location, properties->allocType));
  if (properties->handleTypes) return NOT_SERVED("a pool that other processes can share");
  TRY(vgpu_find(properties->location.id, &vgpu));
  TRY(create_unless_there(vgpu, &pool));
  pool->max_size = properties->maxSize;
  *handle = pool->handle;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
  ObjectId id;
  Pool *pool;
  TRY(find_handle(handle, &id));
  TRY(pool_find(handle, &pool));
  int number = pool->vgpu->number;
  if (pool == devices[number].by_default) return CUDA_ERROR_INVALID_VALUE;
  pthread_mutex_lock(&pools_lock);
  if (pool == devices[number].chosen) devices[number].chosen = NULL;
  pool->handle = NULL;
  pool_trim(pool, pool->release_threshold = 0);
  pthread_mutex_unlock(&pools_lock);
  handle_release(id);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t kept) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  pthread_mutex_lock(&pools_lock);
  pool_trim(pool, kept);
  pthread_mutex_unlock(&pools_lock);
  return CUDA_SUCCESS;
}

static bool is_about_reuse(CUmemPool_attribute attribute) {
  return attribute > 0 && attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

static uint64_t *size_named(Pool *pool, CUmemPool_attribute attribute) {
  uint64_t *sizes[] = {
      [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = &pool->release_threshold,
      [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = &pool->reserved.now,
      [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = &pool->reserved.highest,
      [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = &pool->used.now,
      [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = &pool->used.highest,
  };
  return attribute < sizeof sizes / sizeof *sizes ? sizes[attribute] : NULL;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  if (value && is_about_reuse(attribute)) return *(int *)value = !pool->reuse_is_off[attribute], CUDA_SUCCESS;
  if (!value || !size_named(pool, attribute)) return CUDA_ERROR_INVALID_VALUE;
  *(uint64_t *)value = *size_named(pool, attribute);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  if (!value) return CUDA_ERROR_INVALID_VALUE;
  if (is_about_reuse(attribute))
    pool->reuse_is_off[attribute] = !*(int *)value;
  else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
    pool->release_threshold = *(uint64_t *)value;
  else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && !*(uint64_t *)value)
    pool->reserved.highest = pool->reserved.now;
  else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && !*(uint64_t *)value)
    pool->used.highest = pool->used.now;
  else
    return CUDA_ERROR_INVALID_VALUE;
  return CUDA_SUCCESS;
}

// No vGPU can reach another's memory.
CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool handle, CUmemLocation *location) {
  Pool *pool;
  TRY(pool_find(handle, &pool));
  if (!flags || !location) return CUDA_ERROR_INVALID_VALUE;
  bool is_own = location->type == CU_MEM_LOCATION_TYPE_DEVICE && location->id == device_ordinal(pool->vgpu);
  *flags = is_own ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *wishes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    CUmemAccess_flags flags;
    TRY(cuMemPoolGetAccess(&flags, handle,
                           wishes ? &(CUmemLocation){wishes[i].location.type, wishes[i].location.id} : NULL));
    if (flags != wishes[i].flags) return CUDA_ERROR_INVALID_DEVICE;
  }
  return CUDA_SUCCESS;
}
