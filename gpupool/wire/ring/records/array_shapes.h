// CUDA's rules for the formats and sizes of arrays, which the shims, the executor and the CPU device share.
#pragma once
#include <stdbool.h>
#include <sys/param.h>

#include "cuda_abi.h"

// CUDA's headers have these as macros.
enum { ARRAY_LAYERED = 1, ARRAY_SURFACE = 2, ARRAY_CUBEMAP = 4, ARRAY_GATHER = 8 };
enum { ARRAY_SPARSE = 0x40, ARRAY_DEFERRED_MAPPING = 0x80 };
enum {
  TEXTURE_READS_INTEGERS = 1,
  TEXTURE_NORMALIZED_COORDINATES = 2,
  TEXTURE_SRGB = 0x10,
  TEXTURE_EXACT_TRILINEAR = 0x20,
  TEXTURE_SEAMLESS_CUBEMAP = 0x40,
};

#define CUBE_FACES 6
#define MAX_MIPMAP_LEVELS 32

typedef struct {
  uint64_t width, height, depth;  // in bytes, rows and slices
} Extent;

typedef enum { CHANNEL_UNSIGNED, CHANNEL_SIGNED, CHANNEL_FLOAT } ChannelKind;

typedef struct {
  unsigned bytes;  // of one channel; zero if gpupool does not know the format
  ChannelKind kind;
  unsigned channels;  // if the format fixes them, as those do that are always read as fractions
} ChannelFormat;

static inline ChannelFormat channel_format(CUarray_format format) {
  static const ChannelFormat formats[] = {
      [CU_AD_FORMAT_UNSIGNED_INT8] = {1, CHANNEL_UNSIGNED, 0},
      [CU_AD_FORMAT_UNSIGNED_INT16] = {2, CHANNEL_UNSIGNED, 0},
      [CU_AD_FORMAT_UNSIGNED_INT32] = {4, CHANNEL_UNSIGNED, 0},
      [CU_AD_FORMAT_SIGNED_INT8] = {1, CHANNEL_SIGNED, 0},
      [CU_AD_FORMAT_SIGNED_INT16] = {2, CHANNEL_SIGNED, 0},
      [CU_AD_FORMAT_SIGNED_INT32] = {4, CHANNEL_SIGNED, 0},
      [CU_AD_FORMAT_HALF] = {2, CHANNEL_FLOAT, 0},
      [CU_AD_FORMAT_FLOAT] = {4, CHANNEL_FLOAT, 0},
      [CU_AD_FORMAT_UNORM_INT8X1] = {1, CHANNEL_UNSIGNED, 1},
      [CU_AD_FORMAT_UNORM_INT8X2] = {1, CHANNEL_UNSIGNED, 2},
      [CU_AD_FORMAT_UNORM_INT8X4] = {1, CHANNEL_UNSIGNED, 4},
      [CU_AD_FORMAT_UNORM_INT16X1] = {2, CHANNEL_UNSIGNED, 1},
      [CU_AD_FORMAT_UNORM_INT16X2] = {2, CHANNEL_UNSIGNED, 2},
      [CU_AD_FORMAT_UNORM_INT16X4] = {2, CHANNEL_UNSIGNED, 4},
      [CU_AD_FORMAT_SNORM_INT8X1] = {1, CHANNEL_SIGNED, 1},
      [CU_AD_FORMAT_SNORM_INT8X2] = {1, CHANNEL_SIGNED, 2},
      [CU_AD_FORMAT_SNORM_INT8X4] = {1, CHANNEL_SIGNED, 4},
      [CU_AD_FORMAT_SNORM_INT16X1] = {2, CHANNEL_SIGNED, 1},
      [CU_AD_FORMAT_SNORM_INT16X2] = {2, CHANNEL_SIGNED, 2},
      [CU_AD_FORMAT_SNORM_INT16X4] = {2, CHANNEL_SIGNED, 4},
  };
  return (unsigned)format < sizeof formats / sizeof *formats ? formats[format] : (ChannelFormat){0};
}

// Zero if there is no such element.
static inline unsigned element_size(CUarray_format format, unsigned channels) {
  ChannelFormat known = channel_format(format);
  bool fits = known.channels ? channels == known.channels : channels == 1 || channels == 2 || channels == 4;
  return fits ? known.bytes * channels : 0;
}

// What a resource view makes of an array's elements. Compressed blocks are read as fractions or as floats.
static inline ChannelFormat view_format(CUresourceViewFormat format) {
  static const CUarray_format plain[] = {CU_AD_FORMAT_UNSIGNED_INT8,  CU_AD_FORMAT_SIGNED_INT8,
                                         CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16,
                                         CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32,
                                         CU_AD_FORMAT_HALF,           CU_AD_FORMAT_FLOAT};
  // Each has three views: of one, two and four channels.
  unsigned index = (format - CU_RES_VIEW_FORMAT_UINT_1X8) / 3u;
  if (index < sizeof plain / sizeof *plain) return channel_format(plain[index]);
  bool floats = format == CU_RES_VIEW_FORMAT_UNSIGNED_BC6H || format == CU_RES_VIEW_FORMAT_SIGNED_BC6H;
  return channel_format(floats ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_UNORM_INT8X4);
}

static inline Extent array_extent(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  return (Extent){shape->Width * element_size(shape->Format, shape->NumChannels), MAX(shape->Height, 1),
                  MAX(shape->Depth, 1)};
}

static inline bool array_has_layers(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  return shape->Flags & (ARRAY_LAYERED | ARRAY_CUBEMAP);
}

// How many levels a mipmap gets if it asks for `wanted`.
static inline unsigned mipmap_levels(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned wanted) {
  uint64_t sides = shape->Width | shape->Height | (array_has_layers(shape) ? 0 : shape->Depth);
  unsigned levels = 1;
  while (levels < wanted && levels < MAX_MIPMAP_LEVELS && sides >> levels) levels++;
  return levels;
}

static inline CUDA_ARRAY3D_DESCRIPTOR level_shape(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned level) {
  shape.Width = MAX(shape.Width >> level, 1);
  if (shape.Height) shape.Height = MAX(shape.Height >> level, 1);
  if (shape.Depth && !array_has_layers(&shape)) shape.Depth = MAX(shape.Depth >> level, 1);
  return shape;
}

// From the first byte of a box in linear memory to past its last. False if that overflows.
static inline bool rows_span(uint64_t pitch, uint64_t rows_per_slice, Extent extent, uint64_t *span) {
  return !__builtin_mul_overflow(extent.depth - 1, rows_per_slice, span) &&
         !__builtin_add_overflow(*span, extent.height - 1, span) &&
         !__builtin_mul_overflow(*span, pitch, span) && !__builtin_add_overflow(*span, extent.width, span);
}

// Whether a box that starts at x (in bytes), y and z lies in the array, on whole elements.
static inline bool array_holds(const CUDA_ARRAY3D_DESCRIPTOR *shape, uint64_t x, uint64_t y, uint64_t z,
                               Extent box) {
  Extent whole = array_extent(shape);
  return (x | box.width) % element_size(shape->Format, shape->NumChannels) == 0 && x <= whole.width &&
         box.width <= whole.width - x && y <= whole.height && box.height <= whole.height - y &&
         z <= whole.depth && box.depth <= whole.depth - z;
}

// Whether a device with these attributes could make the array, given the memory.
static inline bool array_is_possible(const CUDA_ARRAY3D_DESCRIPTOR *shape, bool mipmapped,
                                     const int *attributes) {
#define WITHIN(value, limit) ((value) <= (size_t)attributes[CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE##limit])
  size_t width = shape->Width, height = shape->Height, depth = shape->Depth;
  bool layered = shape->Flags & ARRAY_LAYERED;
  if (!width || !element_size(shape->Format, shape->NumChannels)) return false;
  if (shape->Flags & ARRAY_GATHER)
    return height && !depth && !array_has_layers(shape) && WITHIN(width, 2D_GATHER_WIDTH) &&
           WITHIN(height, 2D_GATHER_HEIGHT);
  if (shape->Flags & ARRAY_CUBEMAP)
    return width == height && depth && depth % CUBE_FACES == 0 &&
           (layered ? WITHIN(width, CUBEMAP_LAYERED_WIDTH) && WITHIN(depth, CUBEMAP_LAYERED_LAYERS)
                    : WITHIN(width, CUBEMAP_WIDTH) && depth == CUBE_FACES);
  if (layered && !height) return depth && WITHIN(width, 1D_LAYERED_WIDTH) && WITHIN(depth, 1D_LAYERED_LAYERS);
  if (layered)
    return depth && WITHIN(width, 2D_LAYERED_WIDTH) && WITHIN(height, 2D_LAYERED_HEIGHT) &&
           WITHIN(depth, 2D_LAYERED_LAYERS);
  if (depth)
    return height && ((WITHIN(width, 3D_WIDTH) && WITHIN(height, 3D_HEIGHT) && WITHIN(depth, 3D_DEPTH)) ||
                      (WITHIN(width, 3D_WIDTH_ALTERNATE) && WITHIN(height, 3D_HEIGHT_ALTERNATE) &&
                       WITHIN(depth, 3D_DEPTH_ALTERNATE)));
  if (!height) return mipmapped ? WITHIN(width, 1D_MIPMAPPED_WIDTH) : WITHIN(width, 1D_WIDTH);
  return mipmapped ? WITHIN(width, 2D_MIPMAPPED_WIDTH) && WITHIN(height, 2D_MIPMAPPED_HEIGHT)
                   : WITHIN(width, 2D_WIDTH) && WITHIN(height, 2D_HEIGHT);
#undef WITHIN
}
