// Texture and surface objects. CUDA 12's descriptors of resources and views are shorter than CUDA 13's,
// so only the fields that both have are touched.
#include <string.h>

#include "channels.h"

static cudaError_t resource_for_driver(const cudaResourceDesc *given, CUDA_RESOURCE_DESC *resource) {
  if (!given) return cudaErrorInvalidValue;
  memset(resource, 0, sizeof *resource);
  resource->resType = (CUresourcetype)given->resType;
  switch (given->resType) {
    case cudaResourceTypeArray:
      resource->res.array.hArray = (CUarray)given->res.array.array;
      return cudaSuccess;
    case cudaResourceTypeMipmappedArray:
      resource->res.mipmap.hMipmappedArray = (CUmipmappedArray)given->res.mipmap.mipmap;
      return cudaSuccess;
    case cudaResourceTypeLinear:
      resource->res.linear.devPtr = (CUdeviceptr)given->res.linear.devPtr;
      resource->res.linear.sizeInBytes = given->res.linear.sizeInBytes;
      return channels_for_driver(&given->res.linear.desc, &resource->res.linear.format,
                                 &resource->res.linear.numChannels);
    case cudaResourceTypePitch2D:
      resource->res.pitch2D.devPtr = (CUdeviceptr)given->res.pitch2D.devPtr;
      resource->res.pitch2D.width = given->res.pitch2D.width;
      resource->res.pitch2D.height = given->res.pitch2D.height;
      resource->res.pitch2D.pitchInBytes = given->res.pitch2D.pitchInBytes;
      return channels_for_driver(&given->res.pitch2D.desc, &resource->res.pitch2D.format,
                                 &resource->res.pitch2D.numChannels);
  }
  return cudaErrorInvalidValue;
}

static cudaError_t resource_for_runtime(const CUDA_RESOURCE_DESC *given, cudaResourceDesc *resource) {
  if (!resource) return cudaErrorInvalidValue;
  memset(&resource->res, 0, sizeof resource->res.pitch2D);
  resource->resType = (cudaResourceType)given->resType;
  switch (given->resType) {
    case CU_RESOURCE_TYPE_ARRAY:
      resource->res.array.array = (cudaArray_t)given->res.array.hArray;
      break;
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      resource->res.mipmap.mipmap = (cudaMipmappedArray_t)given->res.mipmap.hMipmappedArray;
      break;
    case CU_RESOURCE_TYPE_LINEAR:
      resource->res.linear.devPtr = (void *)given->res.linear.devPtr;
      resource->res.linear.desc =
          channels_for_runtime(given->res.linear.format, given->res.linear.numChannels);
      resource->res.linear.sizeInBytes = given->res.linear.sizeInBytes;
      break;
    case CU_RESOURCE_TYPE_PITCH2D:
      resource->res.pitch2D.devPtr = (void *)given->res.pitch2D.devPtr;
      resource->res.pitch2D.desc =
          channels_for_runtime(given->res.pitch2D.format, given->res.pitch2D.numChannels);
      resource->res.pitch2D.width = given->res.pitch2D.width;
      resource->res.pitch2D.height = given->res.pitch2D.height;
      resource->res.pitch2D.pitchInBytes = given->res.pitch2D.pitchInBytes;
  }
  return cudaSuccess;
}

static CUresult format_of_resource(const CUDA_RESOURCE_DESC *resource, ChannelFormat *format) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  CUarray array = resource->res.array.hArray;
  if (resource->resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
    TRY(cuMipmappedArrayGetLevel(&array, resource->res.mipmap.hMipmappedArray, 0));
  if (resource->resType == CU_RESOURCE_TYPE_LINEAR)
    shape.Format = resource->res.linear.format;
  else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D)
    shape.Format = resource->res.pitch2D.format;
  else
    TRY(cuArray3DGetDescriptor_v2(&shape, array));
  *format = channel_format(shape.Format);
  return CUDA_SUCCESS;
}

static cudaError_t check_reading(const cudaTextureDesc *given, ChannelFormat format) {
  bool holds_integers = format.kind != CHANNEL_FLOAT && !format.channels;
  if (given->readMode == cudaReadModeElementType)
    return holds_integers && given->filterMode == cudaFilterModeLinear ? cudaErrorInvalidFilterSetting
                                                                       : cudaSuccess;
  return format.kind == CHANNEL_FLOAT || format.bytes > 2 ? cudaErrorInvalidNormSetting : cudaSuccess;
}

static CUDA_TEXTURE_DESC sampling_for_driver(const cudaTextureDesc *given, ChannelFormat format) {
  bool reads_integers = given->readMode == cudaReadModeElementType && format.kind != CHANNEL_FLOAT &&
                        !format.channels && format.bytes <= 2;
  CUDA_TEXTURE_DESC sampling = {
      .filterMode = (CUfilter_mode)given->filterMode,
      .flags = (reads_integers ? TEXTURE_READS_INTEGERS : 0) |
               (given->normalizedCoords ? TEXTURE_NORMALIZED_COORDINATES : 0) |
               (given->sRGB ? TEXTURE_SRGB : 0) |
               (given->disableTrilinearOptimization ? TEXTURE_EXACT_TRILINEAR : 0) |
               (given->seamlessCubemap ? TEXTURE_SEAMLESS_CUBEMAP : 0),
      .maxAnisotropy = given->maxAnisotropy,
      .mipmapFilterMode = (CUfilter_mode)given->mipmapFilterMode,
      .mipmapLevelBias = given->mipmapLevelBias,
      .minMipmapLevelClamp = given->minMipmapLevelClamp,
      .maxMipmapLevelClamp = given->maxMipmapLevelClamp,
  };
  memcpy(sampling.addressMode, given->addressMode, sizeof sampling.addressMode);
  memcpy(sampling.borderColor, given->borderColor, sizeof sampling.borderColor);
  return sampling;
}

static void sampling_for_runtime(const CUDA_TEXTURE_DESC *given, ChannelFormat format,
                                 cudaTextureDesc *sampling) {
  bool reads_fractions =
      !(given->flags & TEXTURE_READS_INTEGERS) && format.kind != CHANNEL_FLOAT && format.bytes <= 2;
  *sampling = (cudaTextureDesc){
      .filterMode = (cudaTextureFilterMode)given->filterMode,
      .readMode = reads_fractions ? cudaReadModeNormalizedFloat : cudaReadModeElementType,
      .sRGB = !!(given->flags & TEXTURE_SRGB),
      .normalizedCoords = !!(given->flags & TEXTURE_NORMALIZED_COORDINATES),
      .maxAnisotropy = given->maxAnisotropy,
      .mipmapFilterMode = (cudaTextureFilterMode)given->mipmapFilterMode,
      .mipmapLevelBias = given->mipmapLevelBias,
      .minMipmapLevelClamp = given->minMipmapLevelClamp,
      .maxMipmapLevelClamp = given->maxMipmapLevelClamp,
      .disableTrilinearOptimization = !!(given->flags & TEXTURE_EXACT_TRILINEAR),
      .seamlessCubemap = !!(given->flags & TEXTURE_SEAMLESS_CUBEMAP),
  };
  memcpy(sampling->addressMode, given->addressMode, sizeof sampling->addressMode);
  memcpy(sampling->borderColor, given->borderColor, sizeof sampling->borderColor);
}

// The two APIs lay out a view, and number its formats, alike.
#define VIEW_SIZE offsetof(CUDA_RESOURCE_VIEW_DESC, reserved)
_Static_assert(VIEW_SIZE == offsetof(cudaResourceViewDesc, reserved), "the two views differ");

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *texture, const cudaResourceDesc *given_resource,
                                    const cudaTextureDesc *given_sampling,
                                    const cudaResourceViewDesc *given_view) {
  CUDA_RESOURCE_DESC resource;
  CUDA_RESOURCE_VIEW_DESC view = {0};
  ChannelFormat format;
  REQUIRE(bind_context());
  if (!texture || !given_sampling) return report(cudaErrorInvalidValue);
  REQUIRE(resource_for_driver(given_resource, &resource));
  REQUIRE(format_of_resource(&resource, &format));
  if (given_view) memcpy(&view, given_view, VIEW_SIZE);
  // CUDA goes by the resource's own format, unless the view makes compressed blocks of it.
  if (view.format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1) format = view_format(view.format);
  REQUIRE(check_reading(given_sampling, format));
  CUDA_TEXTURE_DESC sampling = sampling_for_driver(given_sampling, format);
  return report(cuTexObjectCreate(texture, &resource, &sampling, given_view ? &view : NULL));
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) { IN_CONTEXT(cuTexObjectDestroy(texture)); }

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc *resource, cudaTextureObject_t texture) {
  CUDA_RESOURCE_DESC found;
  REQUIRE(bind_context());
  REQUIRE(cuTexObjectGetResourceDesc(&found, texture));
  return report(resource_for_runtime(&found, resource));
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc *sampling, cudaTextureObject_t texture) {
  CUDA_RESOURCE_DESC resource;
  CUDA_TEXTURE_DESC found;
  ChannelFormat format;
  REQUIRE(bind_context());
  if (!sampling) return report(cudaErrorInvalidValue);
  REQUIRE(cuTexObjectGetResourceDesc(&resource, texture));
  REQUIRE(format_of_resource(&resource, &format));
  REQUIRE(cuTexObjectGetTextureDesc(&found, texture));
  sampling_for_runtime(&found, format, sampling);
  return cudaSuccess;
}

cudaError_t cudaGetTextureObjectResourceViewDesc(cudaResourceViewDesc *view, cudaTextureObject_t texture) {
  CUDA_RESOURCE_VIEW_DESC found;
  REQUIRE(bind_context());
  if (!view) return report(cudaErrorInvalidValue);
  REQUIRE(cuTexObjectGetResourceViewDesc(&found, texture));
  memcpy(view, &found, VIEW_SIZE);
  return cudaSuccess;
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *surface, const cudaResourceDesc *given) {
  CUDA_RESOURCE_DESC resource;
  REQUIRE(bind_context());
  REQUIRE(resource_for_driver(given, &resource));
  return report(cuSurfObjectCreate(surface, &resource));
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  IN_CONTEXT(cuSurfObjectDestroy(surface));
}

cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc *resource, cudaSurfaceObject_t surface) {
  CUDA_RESOURCE_DESC found;
  REQUIRE(bind_context());
  REQUIRE(cuSurfObjectGetResourceDesc(&found, surface));
  return report(resource_for_runtime(&found, resource));
}
