// The calls that are a 3D copy in other words.
#include <string.h>

#include "arrays.h"
#include "private.h"

// A stream to copy in, or null to copy at once.
typedef const CUstream *When;

static CUresult submit(CUDA_MEMCPY3D copy, When stream) {
  return stream ? cuMemcpy3DAsync_v2(&copy, *stream) : cuMemcpy3D_v2(&copy);
}

static CUresult copy_rows(const CUDA_MEMCPY2D *flat, When stream) {
  if (!flat) return CUDA_ERROR_INVALID_VALUE;
#define SAME(field) .field = flat->field
#define SAME_END(end)                                                                           \
  SAME(end##XInBytes), SAME(end##Y), SAME(end##MemoryType), SAME(end##Host), SAME(end##Device), \
      SAME(end##Array), SAME(end##Pitch)
  return submit((CUDA_MEMCPY3D){SAME_END(src), SAME_END(dst), SAME(WidthInBytes), SAME(Height), .Depth = 1},
                stream);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy) { return copy_rows(copy, NULL); }

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy) { return copy_rows(copy, NULL); }

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream) { return copy_rows(copy, &stream); }

// An array says by itself whose it is, and its end's context is ignored.
static CUresult find_peer(CUmemorytype type, CUarray handle, CUcontext context, CUdevice *device) {
  Array array;
  if (type == CU_MEMORYTYPE_ARRAY) context = array_find(handle, &array) ? NULL : array.context->handle;
  return cuCtxGetDevice_v2(device, context);
}

// The contexts stand where the plain struct has reserved fields, and addresses say as much as they do.
static CUresult copy_to_peer(const CUDA_MEMCPY3D_PEER *peer, When stream) {
  CUdevice target, origin;
  CUDA_MEMCPY3D copy;
  _Static_assert(sizeof copy == sizeof *peer, "the two structs differ");
  if (!peer) return CUDA_ERROR_INVALID_VALUE;
  TRY(find_peer(peer->srcMemoryType, peer->srcArray, peer->srcContext, &origin));
  TRY(find_peer(peer->dstMemoryType, peer->dstArray, peer->dstContext, &target));
  memcpy(&copy, peer, sizeof copy);
  copy.reserved0 = copy.reserved1 = NULL;
  return stream ? submit(copy, stream) : SERIALISED(target, origin, submit(copy, NULL));
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *copy) { return copy_to_peer(copy, NULL); }

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *copy, CUstream stream) {
  return copy_to_peer(copy, &stream);
}

#define HOST(end, address) .end##MemoryType = CU_MEMORYTYPE_HOST, .end##Host = address
#define DEVICE(end, address) .end##MemoryType = CU_MEMORYTYPE_DEVICE, .end##Device = address
#define ARRAY(end, array, offset) \
  .end##MemoryType = CU_MEMORYTYPE_ARRAY, .end##Array = array, .end##XInBytes = offset
#define ROW(size, ...) ((CUDA_MEMCPY3D){__VA_ARGS__, .WidthInBytes = size, .Height = 1, .Depth = 1})

CUresult cuMemcpyHtoA_v2(CUarray to, size_t offset, const void *from, size_t size) {
  return submit(ROW(size, HOST(src, from), ARRAY(dst, to, offset)), NULL);
}

CUresult cuMemcpyHtoAAsync_v2(CUarray to, size_t offset, const void *from, size_t size, CUstream stream) {
  return submit(ROW(size, HOST(src, from), ARRAY(dst, to, offset)), &stream);
}

CUresult cuMemcpyAtoH_v2(void *to, CUarray from, size_t offset, size_t size) {
  return submit(ROW(size, ARRAY(src, from, offset), HOST(dst, to)), NULL);
}

CUresult cuMemcpyAtoHAsync_v2(void *to, CUarray from, size_t offset, size_t size, CUstream stream) {
  return submit(ROW(size, ARRAY(src, from, offset), HOST(dst, to)), &stream);
}

CUresult cuMemcpyDtoA_v2(CUarray to, size_t offset, CUdeviceptr from, size_t size) {
  return submit(ROW(size, DEVICE(src, from), ARRAY(dst, to, offset)), NULL);
}

CUresult cuMemcpyAtoD_v2(CUdeviceptr to, CUarray from, size_t offset, size_t size) {
  return submit(ROW(size, ARRAY(src, from, offset), DEVICE(dst, to)), NULL);
}

CUresult cuMemcpyAtoA_v2(CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t size) {
  return submit(ROW(size, ARRAY(src, from, from_offset), ARRAY(dst, to, to_offset)), NULL);
}
