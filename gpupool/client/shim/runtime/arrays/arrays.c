// Arrays and mipmaps. The runtime's handles and flags are the driver's.
#include "channels.h"

static cudaError_t shape_for_driver(const cudaChannelFormatDesc *channels, cudaExtent extent, unsigned flags,
                                    CUDA_ARRAY3D_DESCRIPTOR *shape) {
  *shape = (CUDA_ARRAY3D_DESCRIPTOR){extent.width, extent.height, extent.depth, .Flags = flags};
  return extent.width ? channels_for_driver(channels, &shape->Format, &shape->NumChannels)
                      : cudaErrorInvalidValue;
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const cudaChannelFormatDesc *channels, cudaExtent extent,
                              unsigned flags) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  REQUIRE(bind_context());
  if (array) *array = NULL;
  REQUIRE(shape_for_driver(channels, extent, flags, &shape));
  return report(cuArray3DCreate_v2((CUarray *)array, &shape));
}

cudaError_t cudaMallocArray(cudaArray_t *array, const cudaChannelFormatDesc *channels, size_t width,
                            size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, channels, (cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) { IN_CONTEXT(array ? cuArrayDestroy((CUarray)array) : 0); }

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *mipmap, const cudaChannelFormatDesc *channels,
                                     cudaExtent extent, unsigned levels, unsigned flags) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  REQUIRE(bind_context());
  if (mipmap) *mipmap = NULL;
  REQUIRE(shape_for_driver(channels, extent, flags, &shape));
  return report(cuMipmappedArrayCreate((CUmipmappedArray *)mipmap, &shape, levels));
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t *array, cudaMipmappedArray_const_t mipmap,
                                       unsigned level) {
  IN_CONTEXT(cuMipmappedArrayGetLevel((CUarray *)array, (CUmipmappedArray)mipmap, level));
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  IN_CONTEXT(mipmap ? cuMipmappedArrayDestroy((CUmipmappedArray)mipmap) : 0);
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc *channels, cudaExtent *extent, unsigned *flags,
                             cudaArray_t array) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  REQUIRE(bind_context());
  REQUIRE(array_shape(array, &shape));
  if (channels) *channels = channels_for_runtime(shape.Format, shape.NumChannels);
  if (extent) *extent = (cudaExtent){shape.Width, shape.Height, shape.Depth};
  if (flags) *flags = shape.Flags;
  return cudaSuccess;
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc *channels, cudaArray_const_t array) {
  if (!channels) return report(cudaErrorInvalidValue);
  return cudaArrayGetInfo(channels, NULL, NULL, (cudaArray_t)array);
}
