// Copies and fills. An address says by itself where it lies, so all the calls come down to two.
#include <stdlib.h>
#include <string.h>

#include "core/addresses.h"
#include "forwarders.h"

#define BOUNCE_SIZE (16 << 20)

typedef enum { ANYWHERE, TO_DEVICE = 1, FROM_DEVICE = 2, BLOCKING = 4 } Manner;

typedef struct {
  Vgpu *vgpu;
  ObjectId id;
} Stream;

static CUresult find_stream(CUstream handle, Stream *stream) {
  Context *context = NULL;
  TRY(stream_find(handle, &context, &stream->id));
  stream->vgpu = context->vgpu;
  return CUDA_SUCCESS;
}

static CUresult synchronize(Stream stream) {
  ENTER(channel, stream.vgpu);
  return send_cuStreamSynchronize(&channel->caller, stream.id);
}

static CUresult transfer(CUresult (*direction)(Channel *, Copy), Vgpu *vgpu, Copy copy) {
  ENTER(channel, vgpu);
  return direction(channel, copy);
}

static CUresult copy_between(Vgpu *destination, CUdeviceptr to, Vgpu *source, CUdeviceptr from, size_t size) {
  char *bounce = malloc(size < BOUNCE_SIZE ? size : BOUNCE_SIZE);
  CUresult result = bounce ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  for (size_t done = 0; done < size && !result; done += BOUNCE_SIZE) {
    size_t piece = size - done < BOUNCE_SIZE ? size - done : BOUNCE_SIZE;
    result = transfer(channel_download, source, (Copy){bounce, from + done, piece, .blocking = true});
    if (!result)
      result = transfer(channel_upload, destination, (Copy){bounce, to + done, piece, .blocking = true});
  }
  free(bounce);
  return result;
}

static Vgpu *vgpu_holding(const Allocation *allocation) {
  return is_on_device(allocation) ? allocation->context->vgpu : NULL;
}

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream handle, Manner manner) {
  Stream stream;
  Allocation target, origin;
  TRY(find_stream(handle, &stream));
  if (!size) return CUDA_SUCCESS;
  TRY(address_find(to, size, &target));
  TRY(address_find(from, size, &origin));
  if ((manner & TO_DEVICE && target.type == MEMORY_PAGEABLE) ||
      (manner & FROM_DEVICE && origin.type == MEMORY_PAGEABLE))
    return CUDA_ERROR_INVALID_VALUE;
  Vgpu *destination = vgpu_holding(&target), *source = vgpu_holding(&origin);
  Vgpu *worker = destination ? destination : source;
  bool blocking = manner & BLOCKING;

  // Work that the stream's own executor cannot do keeps its place by holding up the host.
  bool out_of_stream = worker != stream.vgpu || (source && source != worker);
  if (out_of_stream) {
    TRY(synchronize(stream));
    stream = (Stream){worker, 0};
    blocking = true;
  }
  if (!worker) {
    memmove((void *)to, (void *)from, size);
    return CUDA_SUCCESS;
  }
  if (destination && source)
    return out_of_stream ? copy_between(destination, to, source, from, size)
                         : forward_cuMemcpyDtoDAsync_v2(to, from, size, handle);
  if (destination)
    return transfer(channel_upload, worker,
                    (Copy){(char *)from, to, size, stream.id, origin.type == MEMORY_PINNED, blocking});
  return transfer(channel_download, worker,
                  (Copy){(char *)to, from, size, stream.id, target.type == MEMORY_PINNED, blocking});
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy(to, from, size, NULL, BLOCKING);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(to, from, size, stream, ANYWHERE);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
  return copy(to, (CUdeviceptr)from, size, NULL, TO_DEVICE | BLOCKING);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
  return copy(to, (CUdeviceptr)from, size, stream, TO_DEVICE);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
  return copy((CUdeviceptr)to, from, size, NULL, FROM_DEVICE | BLOCKING);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy((CUdeviceptr)to, from, size, stream, FROM_DEVICE);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy(to, from, size, NULL, TO_DEVICE | FROM_DEVICE | BLOCKING);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(to, from, size, stream, TO_DEVICE | FROM_DEVICE);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext destination, CUdeviceptr from, CUcontext source,
                           size_t size, CUstream stream) {
  Context *context;
  TRY(context_find(destination, &context));
  TRY(context_find(source, &context));
  return cuMemcpyDtoDAsync_v2(to, from, size, stream);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext destination, CUdeviceptr from, CUcontext source,
                      size_t size) {
  return cuMemcpyPeerAsync(to, destination, from, source, size, NULL);
}

static CUresult fill_on_device(CUdeviceptr to, unsigned value, size_t count, size_t width, CUstream stream) {
  if (width == 1) return forward_cuMemsetD8Async(to, value, count, stream);
  if (width == 2) return forward_cuMemsetD16Async(to, value, count, stream);
  return forward_cuMemsetD32Async(to, value, count, stream);
}

static CUresult fill(CUdeviceptr to, unsigned value, size_t count, size_t width, CUstream handle) {
  Stream stream;
  Allocation target;
  TRY(find_stream(handle, &stream));
  if (!count) return CUDA_SUCCESS;
  if (to % width || count > SIZE_MAX / width) return CUDA_ERROR_INVALID_VALUE;
  TRY(address_find(to, count * width, &target));
  if (target.type == MEMORY_PAGEABLE) return CUDA_ERROR_INVALID_VALUE;
  if (vgpu_holding(&target) == stream.vgpu) return fill_on_device(to, value, count, width, handle);

  TRY(synchronize(stream));
  if (target.type == MEMORY_PINNED) {
    for (size_t i = 0; i < count; i++) memcpy((char *)to + i * width, &value, width);
    return CUDA_SUCCESS;
  }
  TRY(cuCtxPushCurrent_v2(target.context->handle));
  CUresult result = fill_on_device(to, value, count, width, NULL);
  cuCtxPopCurrent_v2(NULL);
  return result ? result : synchronize((Stream){target.context->vgpu, 0});
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(to, value, count, sizeof value, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(to, value, count, sizeof value, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(to, value, count, sizeof value, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
  return cuMemsetD8Async(to, value, count, NULL);
}

CUresult cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) {
  return cuMemsetD16Async(to, value, count, NULL);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
  return cuMemsetD32Async(to, value, count, NULL);
}
