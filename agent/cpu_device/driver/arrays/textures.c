#include "textures.h"

#include <pthread.h>
#include <stdlib.h>

#include "queue.h"
#include "services.h"

#define MAX_HANDLES (1 << 20)
#define KNOWN_FLAGS                                                                                   \
  (TEXTURE_READS_INTEGERS | TEXTURE_NORMALIZED_COORDINATES | TEXTURE_SRGB | TEXTURE_EXACT_TRILINEAR | \
   TEXTURE_SEAMLESS_CUBEMAP)
#define LIMIT(name) ((uint64_t)device_attribute(CU_DEVICE_ATTRIBUTE_##name))

static Texture *_Atomic table[MAX_HANDLES];
static uint64_t lowest_free = 1, highest_used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static Texture *find(uint64_t handle, bool is_surface) {
  Texture *texture = handle < MAX_HANDLES ? table[handle] : NULL;
  return texture && texture->is_surface == is_surface ? texture : NULL;
}

const Texture *texture_for(Thread *thread, uint64_t handle, bool is_surface) {
  const Texture *texture = find(handle, is_surface);
  if (!texture || !texture->level_count) services.fail(thread, FAULT_ILLEGAL_ADDRESS);
  return texture;
}

void textures_forget(CUarray array) {
  pthread_mutex_lock(&lock);
  for (uint64_t handle = 1; handle <= highest_used; handle++) {
    Texture *texture = table[handle];
    if (texture && texture->arrays == array) texture->level_count = 0;
  }
  pthread_mutex_unlock(&lock);
}

static CUresult add(const Texture *head, const Image *levels, unsigned long long *handle) {
  Texture *texture = malloc(sizeof *texture + head->level_count * sizeof *levels);
  REQUIRE(texture, CUDA_ERROR_OUT_OF_MEMORY);
  *texture = *head;
  for (unsigned level = 0; level < head->level_count; level++) texture->levels[level] = levels[level];
  pthread_mutex_lock(&lock);
  while (lowest_free < MAX_HANDLES && table[lowest_free]) lowest_free++;
  bool has_room = lowest_free < MAX_HANDLES;
  if (has_room) {
    table[ *handle = lowest_free] = texture;
    highest_used = MAX(highest_used, lowest_free);
  }
  pthread_mutex_unlock(&lock);
  if (!has_room) free(texture);
  return has_room ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void discard(void *argument) {
  uint64_t handle = (uintptr_t)argument;
  pthread_mutex_lock(&lock);
  free(table[handle]);
  table[handle] = NULL;
  lowest_free = MIN(lowest_free, handle);
  pthread_mutex_unlock(&lock);
}

// Kernels that are queued may still use it, so its handle comes free only after them.
static CUresult destroy(uint64_t handle, bool is_surface) {
  TRY(context_ready());
  REQUIRE_VALID(find(handle, is_surface));
  queue_submit(discard, (void *)handle);
  return CUDA_SUCCESS;
}

static void lay_over_arrays(Texture *texture, Image *levels, CUarray arrays, unsigned count) {
  texture->arrays = arrays;
  texture->level_count = count;
  texture->flags = arrays->shape.Flags;
  texture->format = channel_format(arrays->shape.Format);
  texture->channels = arrays->shape.NumChannels;
  for (unsigned level = 0; level < count; level++) {
    Extent extent = array_extent(&arrays[level].shape);
    levels[level] =
        (Image){arrays[level].bytes, {arrays[level].shape.Width, extent.height, extent.depth}, extent.width};
  }
}

static CUresult lay_over_memory(Texture *texture, CUdeviceptr start, CUarray_format format,
                                unsigned channels) {
  REQUIRE_VALID(start && start % LIMIT(TEXTURE_ALIGNMENT) == 0 && element_size(format, channels));
  texture->is_addressed = true;
  texture->level_count = 1;
  texture->format = channel_format(format);
  texture->channels = channels;
  return CUDA_SUCCESS;
}

static CUresult lay_over(Texture *texture, Image *levels, const CUDA_RESOURCE_DESC *resource) {
  const __auto_type linear = &resource->res.linear;
  const __auto_type pitched = &resource->res.pitch2D;
  CUmipmappedArray mipmap = resource->res.mipmap.hMipmappedArray;
  switch (resource->resType) {
    case CU_RESOURCE_TYPE_ARRAY:
      REQUIRE(resource->res.array.hArray, CUDA_ERROR_INVALID_HANDLE);
      lay_over_arrays(texture, levels, resource->res.array.hArray, 1);
      return CUDA_SUCCESS;
    case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
      REQUIRE(mipmap, CUDA_ERROR_INVALID_HANDLE);
      lay_over_arrays(texture, levels, mipmap->levels, mipmap->count);
      texture->is_mipmapped = true;
      return CUDA_SUCCESS;
    case CU_RESOURCE_TYPE_LINEAR:
      TRY(lay_over_memory(texture, linear->devPtr, linear->format, linear->numChannels));
      uint64_t width = linear->sizeInBytes / element_size(linear->format, linear->numChannels);
      REQUIRE_VALID(width <= LIMIT(MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
      texture->is_linear = true;
      *levels = (Image){(uint8_t *)linear->devPtr, {width, 1, 1}, linear->sizeInBytes};
      return CUDA_SUCCESS;
    case CU_RESOURCE_TYPE_PITCH2D:
      TRY(lay_over_memory(texture, pitched->devPtr, pitched->format, pitched->numChannels));
      REQUIRE_VALID(pitched->width && pitched->width <= LIMIT(MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
                    pitched->height <= LIMIT(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
                    pitched->pitchInBytes <= LIMIT(MAXIMUM_TEXTURE2D_LINEAR_PITCH) &&
                    pitched->pitchInBytes % LIMIT(TEXTURE_PITCH_ALIGNMENT) == 0);
      *levels = (Image){
          (uint8_t *)pitched->devPtr, {pitched->width, MAX(pitched->height, 1), 1}, pitched->pitchInBytes};
      return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

static CUresult apply_view(Texture *texture, Image *levels, const CUDA_RESOURCE_VIEW_DESC *view) {
  REQUIRE_VALID((unsigned)view->format <= CU_RES_VIEW_FORMAT_UNSIGNED_BC7);
  if (view->format >= CU_RES_VIEW_FORMAT_UNSIGNED_BC1) {
    report("the CPU device cannot read block-compressed textures. Run the program on a GPU.");
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  const CUDA_ARRAY3D_DESCRIPTOR *shape = &texture->arrays->shape;
  if (view->format) {
    texture->format = view_format(view->format);
    texture->channels = 1 << (view->format - CU_RES_VIEW_FORMAT_UINT_1X8) % 3;
  }
  uint64_t faces = shape->Flags & ARRAY_CUBEMAP ? CUBE_FACES : 1;
  uint64_t layers = shape->Flags & ARRAY_LAYERED ? shape->Depth / faces : 1;
  REQUIRE_VALID(
      texture->format.bytes * texture->channels == element_size(shape->Format, shape->NumChannels) &&
      view->width == shape->Width && view->height == shape->Height && view->depth == shape->Depth &&
      view->firstMipmapLevel <= view->lastMipmapLevel && view->lastMipmapLevel < texture->level_count &&
      view->firstLayer <= view->lastLayer && view->lastLayer < layers);
  texture->level_count = view->lastMipmapLevel - view->firstMipmapLevel + 1;
  for (unsigned level = 0; level < texture->level_count; level++) {
    Image *image = &levels[level];
    *image = image[view->firstMipmapLevel];
    image->bytes += view->firstLayer * faces * image->sides[1] * image->pitch;
    if (shape->Flags & ARRAY_LAYERED) image->sides[2] = (view->lastLayer - view->firstLayer + 1) * faces;
  }
  texture->view = *view;
  return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *handle, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view) {
  TRY(context_ready());
  REQUIRE_VALID(handle && resource && sampling && !resource->flags && !(sampling->flags & ~KNOWN_FLAGS));
  Texture texture = {.sampling = *sampling};
  Image levels[MAX_MIPMAP_LEVELS];
  TRY(lay_over(&texture, levels, resource));
  if (view && texture.arrays) TRY(apply_view(&texture, levels, view));
  for (int axis = 0; axis < 3; axis++)
    REQUIRE_VALID(texture.is_linear || (unsigned)sampling->addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER);
  REQUIRE_VALID(texture.is_linear || (unsigned)sampling->filterMode <= CU_TR_FILTER_MODE_LINEAR);
  return add(&texture, levels, handle);
}

CUresult cuTexObjectDestroy(CUtexObject handle) { return destroy(handle, false); }

CUresult cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC *sampling, CUtexObject handle) {
  TRY(context_ready());
  const Texture *texture = find(handle, false);
  REQUIRE_VALID(sampling && texture);
  *sampling = texture->sampling;
  return CUDA_SUCCESS;
}

CUresult cuTexObjectGetResourceViewDesc(CUDA_RESOURCE_VIEW_DESC *view, CUtexObject handle) {
  TRY(context_ready());
  const Texture *texture = find(handle, false);
  REQUIRE_VALID(view && texture);
  *view = texture->view;
  return CUDA_SUCCESS;
}

CUresult cuSurfObjectCreate(CUsurfObject *handle, const CUDA_RESOURCE_DESC *resource) {
  TRY(context_ready());
  REQUIRE_VALID(handle && resource && resource->resType == CU_RESOURCE_TYPE_ARRAY && !resource->flags);
  Texture surface = {.is_surface = true};
  Image image;
  TRY(lay_over(&surface, &image, resource));
  return add(&surface, &image, handle);
}

CUresult cuSurfObjectDestroy(CUsurfObject handle) { return destroy(handle, true); }

CUresult cuDeviceGetTexture1DLinearMaxWidth(size_t *width, CUarray_format format, unsigned channels,
                                            CUdevice device) {
  TRY(device_check(device));
  REQUIRE_VALID(width && element_size(format, channels));
  *width = LIMIT(MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
  return CUDA_SUCCESS;
}
