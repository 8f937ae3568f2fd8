#include "channels.h"

#define FIRST_FRACTION_KIND cudaChannelFormatKindUnsignedNormalized8X1
#define FIRST_FRACTION_FORMAT CU_AD_FORMAT_UNORM_INT8X1

// The kinds that are read as fractions come in the same order as their formats.
static cudaChannelFormatKind kind_of(CUarray_format format) {
  static const cudaChannelFormatKind kinds[] = {[CHANNEL_UNSIGNED] = cudaChannelFormatKindUnsigned,
                                                [CHANNEL_SIGNED] = cudaChannelFormatKindSigned,
                                                [CHANNEL_FLOAT] = cudaChannelFormatKindFloat};
  ChannelFormat known = channel_format(format);
  return known.channels ? FIRST_FRACTION_KIND + (format - FIRST_FRACTION_FORMAT) : kinds[known.kind];
}

cudaChannelFormatDesc channels_for_runtime(CUarray_format format, unsigned count) {
  int bits = channel_format(format).bytes * 8;
  return (cudaChannelFormatDesc){bits, bits * (count > 1), bits * (count > 2), bits * (count > 3),
                                 kind_of(format)};
}

cudaError_t channels_for_driver(const cudaChannelFormatDesc *channels, CUarray_format *format,
                                unsigned *count) {
  if (!channels) return cudaErrorInvalidValue;
  if (channels->f == cudaChannelFormatKindNV12 ||
      (channels->f >= cudaChannelFormatKindUnsignedBlockCompressed1 &&
       channels->f <= cudaChannelFormatKindUnsignedNormalized1010102))
    return (cudaError_t)NOT_SERVED("a block-compressed, video or 10-bit format");
  *count = !!channels->x + !!channels->y + !!channels->z + !!channels->w;
  for (*format = 0; *format <= CU_AD_FORMAT_SNORM_INT16X4; ++*format) {
    if (!element_size(*format, *count)) continue;
    cudaChannelFormatDesc its = channels_for_runtime(*format, *count);
    if (its.f == channels->f && its.x == channels->x && its.y == channels->y && its.z == channels->z &&
        its.w == channels->w)
      return cudaSuccess;
  }
  return cudaErrorInvalidChannelDescriptor;
}

cudaError_t array_shape(cudaArray_const_t array, CUDA_ARRAY3D_DESCRIPTOR *shape) {
  return (cudaError_t)cuArray3DGetDescriptor_v2(shape, (CUarray)array);
}

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
  return (cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t *width, const cudaChannelFormatDesc *channels,
                                                 int device) {
  CUarray_format format;
  unsigned count;
  REQUIRE(channels_for_driver(channels, &format, &count));
  IN_CONTEXT(cuDeviceGetTexture1DLinearMaxWidth(width, format, count, device));
}
