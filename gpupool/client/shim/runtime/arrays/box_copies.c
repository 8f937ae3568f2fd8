// 3D copies.
#include "runtime/box_copies.h"

#include "channels.h"
#include "copy_ends.h"

static cudaError_t type_of(End end, bool on_host, cudaMemcpyKind kind, CUmemorytype *type) {
  if ((unsigned)kind > cudaMemcpyDefault || (end.array && on_host)) return cudaErrorInvalidMemcpyDirection;
  *type = end.array                   ? CU_MEMORYTYPE_ARRAY
          : on_host                   ? CU_MEMORYTYPE_HOST
          : kind == cudaMemcpyDefault ? CU_MEMORYTYPE_UNIFIED
                                      : CU_MEMORYTYPE_DEVICE;
  return cudaSuccess;
}

#define FIELDS_OF(end, given, type)                                                                 \
  .end##XInBytes = given.at.x, .end##Y = given.at.y, .end##Z = given.at.z, .end##MemoryType = type, \
  .end##Host = type == CU_MEMORYTYPE_HOST ? given.memory.ptr : NULL,                                \
  .end##Device = type == CU_MEMORYTYPE_HOST ? 0 : (CUdeviceptr)given.memory.ptr,                    \
  .end##Array = (CUarray)given.array, .end##Pitch = given.memory.pitch, .end##Height = given.memory.ysize

static bool rows_fit(End end, Extent extent) {
  if (end.array) return true;
  return (extent.width <= end.memory.pitch || (extent.height <= 1 && extent.depth <= 1)) &&
         (extent.height <= end.memory.ysize || extent.depth <= 1);
}

cudaError_t ends_join(End to, End from, Extent extent, cudaMemcpyKind kind, CUDA_MEMCPY3D *copy) {
  CUmemorytype target, origin;
  bool both_on_host = kind == cudaMemcpyHostToHost;
  cudaError_t error = type_of(to, both_on_host || kind == cudaMemcpyDeviceToHost, kind, &target);
  if (!error) error = type_of(from, both_on_host || kind == cudaMemcpyHostToDevice, kind, &origin);
  if (error) return error;
  if (!rows_fit(to, extent) || !rows_fit(from, extent)) return cudaErrorInvalidPitchValue;
  *copy = (CUDA_MEMCPY3D){FIELDS_OF(src, from, origin), FIELDS_OF(dst, to, target),
                          .WidthInBytes = extent.width, .Height = extent.height, .Depth = extent.depth};
  return cudaSuccess;
}

cudaError_t box_copy_submit(const CUDA_MEMCPY3D *copy, When stream) {
  return report(stream ? cuMemcpy3DAsync_v2(copy, *stream) : cuMemcpy3D_v2(copy));
}

// The runtime counts along a row in elements where there is an array, and otherwise in bytes.
static cudaError_t unit_of(cudaArray_const_t array, size_t *unit) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  cudaError_t error = array ? array_shape(array, &shape) : cudaSuccess;
  *unit = array && !error ? element_size(shape.Format, shape.NumChannels) : 1;
  return error;
}

cudaError_t box_copy_for_driver(const cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy) {
  if (!given || !given->srcArray == !given->srcPtr.ptr || !given->dstArray == !given->dstPtr.ptr)
    return cudaErrorInvalidValue;
  End to = {given->dstArray, given->dstPos, given->dstPtr},
      from = {given->srcArray, given->srcPos, given->srcPtr};
  Extent extent = {given->extent.width, given->extent.height, given->extent.depth};
  size_t to_unit, from_unit;
  cudaError_t error = unit_of(to.array, &to_unit);
  if (!error) error = unit_of(from.array, &from_unit);
  if (error) return error;
  if ((to.array && from.array && to_unit != from_unit) ||
      __builtin_mul_overflow(to.at.x, to_unit, &to.at.x) ||
      __builtin_mul_overflow(from.at.x, from_unit, &from.at.x) ||
      __builtin_mul_overflow(extent.width, MAX(to_unit, from_unit), &extent.width))
    return cudaErrorInvalidValue;
  return ends_join(to, from, extent, given->kind, copy);
}

#define END_OF(copy, end)                                                                             \
  (copy->end##MemoryType == CU_MEMORYTYPE_ARRAY                                                       \
       ? (End){(cudaArray_t)copy->end##Array, {copy->end##XInBytes, copy->end##Y, copy->end##Z}, {0}} \
       : (End){NULL,                                                                                  \
               {copy->end##XInBytes, copy->end##Y, copy->end##Z},                                     \
               {copy->end##MemoryType == CU_MEMORYTYPE_HOST ? (void *)copy->end##Host                 \
                                                            : (void *)copy->end##Device,              \
                copy->end##Pitch, 0, copy->end##Height}})

static cudaMemcpyKind kind_between(CUmemorytype to, CUmemorytype from) {
  if (to == CU_MEMORYTYPE_UNIFIED || from == CU_MEMORYTYPE_UNIFIED) return cudaMemcpyDefault;
  if (from == CU_MEMORYTYPE_HOST)
    return to == CU_MEMORYTYPE_HOST ? cudaMemcpyHostToHost : cudaMemcpyHostToDevice;
  return to == CU_MEMORYTYPE_HOST ? cudaMemcpyDeviceToHost : cudaMemcpyDeviceToDevice;
}

cudaError_t box_copy_for_runtime(const CUDA_MEMCPY3D *given, cudaMemcpy3DParms *copy) {
  End to = END_OF(given, dst), from = END_OF(given, src);
  size_t to_unit, from_unit;
  cudaError_t error = unit_of(to.array, &to_unit);
  if (!error) error = unit_of(from.array, &from_unit);
  if (error) return error;
  to.at.x /= to_unit;
  from.at.x /= from_unit;
  cudaExtent extent = {given->WidthInBytes / MAX(to_unit, from_unit), given->Height, given->Depth};
  *copy = (cudaMemcpy3DParms){(cudaArray_t)from.array,
                              from.at,
                              from.memory,
                              (cudaArray_t)to.array,
                              to.at,
                              to.memory,
                              extent,
                              kind_between(given->dstMemoryType, given->srcMemoryType)};
  return cudaSuccess;
}

static cudaError_t copy_box(const cudaMemcpy3DParms *given, When stream) {
  CUDA_MEMCPY3D copy;
  REQUIRE(bind_context());
  if (given && (!given->extent.width || !given->extent.height || !given->extent.depth)) return cudaSuccess;
  REQUIRE(box_copy_for_driver(given, &copy));
  return box_copy_submit(&copy, stream);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms *copy) { return copy_box(copy, NULL); }

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *copy, cudaStream_t stream) {
  return copy_box(copy, &stream);
}

static cudaError_t copy_to_peer(const cudaMemcpy3DPeerParms *peer, When stream) {
  CUdevice device;
  REQUIRE(bind_context());
  if (!peer) return report(cudaErrorInvalidValue);
  REQUIRE(cuDeviceGet(&device, peer->srcDevice));
  REQUIRE(cuDeviceGet(&device, peer->dstDevice));
  cudaMemcpy3DParms box = {peer->srcArray, peer->srcPos, peer->srcPtr, peer->dstArray,
                           peer->dstPos,   peer->dstPtr, peer->extent, cudaMemcpyDeviceToDevice};
  if (stream) return copy_box(&box, stream);
  return report(SERIALISED(peer->dstDevice, peer->srcDevice, copy_box(&box, NULL)));
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms *copy) { return copy_to_peer(copy, NULL); }

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms *copy, cudaStream_t stream) {
  return copy_to_peer(copy, &stream);
}
