#include "textures.h"

#include <stdlib.h>

#include "driver.h"
#include "memory.h"
#include "process.h"

// How many higher handles the driver may give before a wanted one counts as not to be had.
#define PATIENCE 4096

// A texture that is kept only so that the driver does not offer its handle again.
typedef struct {
  Range handle;
  bool is_surface;
} Placeholder;

static Ranges placeholders;

static TextureOrder *order_of(const Object *texture) { return &CREATION(texture, gpCreateTexture)->order; }

static CUresult create(const TextureOrder *order, uint64_t *handle) {
  if (order->is_surface) return driver.cuSurfObjectCreate((CUsurfObject *)handle, &order->resource);
  return driver.cuTexObjectCreate((CUtexObject *)handle, &order->resource, &order->sampling,
                                  order->has_view ? &order->view : NULL);
}

static CUresult destroy(bool is_surface, uint64_t handle) {
  return is_surface ? driver.cuSurfObjectDestroy(handle) : driver.cuTexObjectDestroy(handle);
}

static void drop_placeholder(void *argument) {
  Placeholder *placeholder = argument;
  destroy(placeholder->is_surface, placeholder->handle.start);
  free(placeholder);
}

CUresult serve_gpDropPlaceholders(void) {
  tdestroy(placeholders.root, drop_placeholder);
  placeholders.root = NULL;
  return CUDA_SUCCESS;
}

// The driver cannot be asked for a handle. Whatever its policy, it must come to the wanted one if it
// ever gives that out again and gets none of the others back.
static CUresult create_as_wanted(const TextureOrder *order, uint64_t *handle) {
  Placeholder *holder = ranges_at(&placeholders, order->wanted);
  if (holder) {
    ranges_remove(&placeholders, &holder->handle);
    drop_placeholder(holder);
    TRY(driver.cuCtxSynchronize());
  }
  for (int higher = 0; higher<PATIENCE; higher += *handle> order->wanted) {
    TRY(create(order, handle));
    if (*handle == order->wanted) return CUDA_SUCCESS;
    Placeholder *placeholder = allocate(sizeof *placeholder);
    *placeholder = (Placeholder){{*handle, 1}, order->is_surface};
    if (!ranges_add(&placeholders, &placeholder->handle)) free(placeholder);
  }
  return CUDA_ERROR_NOT_FOUND;
}

static CUresult put_over_nothing(TextureOrder *order) {
  static const CUDA_ARRAY3D_DESCRIPTOR shape = {1, 1, 0, CU_AD_FORMAT_FLOAT, 1, ARRAY_SURFACE};
  static CUarray nothing;
  if (!nothing) TRY(driver.cuArray3DCreate_v2(&nothing, &shape));
  *order = (TextureOrder){order->is_surface, .wanted = order->wanted,
                          .resource = {CU_RESOURCE_TYPE_ARRAY, .res.array.hArray = nothing}};
  return CUDA_SUCCESS;
}

// Like CUDA, it lets a texture claim more memory than there is: a kernel could read as far without one.
static CUresult check_start(CUdeviceptr *address) {
  return pinned_check(*address, 1) ? address_resolve(address, 1, 1) : CUDA_SUCCESS;
}

static CUresult resolve(TextureOrder *order) {
  CUDA_RESOURCE_DESC *resource = &order->resource;
  if (order->is_orphan) return put_over_nothing(order);
  if (resource_address(resource)) return check_start(resource_address(resource));
  Object *array;
  bool is_mipmap = resource->resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
  TRY(journal_find(order->array, is_mipmap ? KIND_MIPMAP : KIND_ARRAY, &array));
  if (is_mipmap)
    resource->res.mipmap.hMipmappedArray = array->real;
  else
    resource->res.array.hArray = array->real;
  return CUDA_SUCCESS;
}

CUresult serve_gpCreateTexture(Object *texture, TextureOrder order, TextureFacts *facts) {
  TRY(resolve(&order));
  TRY(order.wanted ? create_as_wanted(&order, &facts->handle) : create(&order, &facts->handle));
  texture->real = (void *)facts->handle;
  if (order.is_surface) return CUDA_SUCCESS;
  facts->view_result = driver.cuTexObjectGetResourceViewDesc(&facts->view, facts->handle);
  return driver.cuTexObjectGetTextureDesc(&facts->sampling, facts->handle);
}

CUresult serve_gpDestroyTexture(Object *texture) {
  return destroy(order_of(texture)->is_surface, (uint64_t)texture->real);
}

CUresult serve_gpLinearTextureLimit(size_t *width, CUarray_format format, unsigned channels) {
  return driver.cuDeviceGetTexture1DLinearMaxWidth(width, format, channels, gpu.device);
}

void textures_orphan(const Object *array) {
  for (Object *texture = array->newer; texture; texture = texture->newer) {
    Object *over;
    if (texture->kind != KIND_TEXTURE) continue;
    TextureOrder *order = order_of(texture);
    if (order->array == array->id ||
        (!journal_find(order->array, KIND_ARRAY, &over) && over->parent == array))
      order->is_orphan = true;
  }
}

static void gather_texture(Caller *outbox, const Object *texture) {
  TextureOrder order = *order_of(texture);
  CUdeviceptr *address = resource_address(&order.resource);
  if (address && check_start(&(CUdeviceptr){*address})) order.is_orphan = true;
  order.wanted = (uint64_t)texture->real;
  send_gpCreateTexture(outbox, texture->id, order, NULL);
}

static int by_handle(const void *left, const void *right) {
  const Object *a = *(Object *const *)left, *b = *(Object *const *)right;
  return (a->real > b->real) - (a->real < b->real);
}

// In order of handle, since that is how a fresh driver gives them out.
void textures_gather(Caller *outbox) {
  size_t count = 0;
  for (Object *object = journal.oldest; object; object = object->newer) count += object->kind == KIND_TEXTURE;
  if (!count) return;
  Object **textures = allocate(count * sizeof *textures), **next = textures;
  for (Object *object = journal.oldest; object; object = object->newer)
    if (object->kind == KIND_TEXTURE) *next++ = object;
  qsort(textures, count, sizeof *textures, by_handle);
  for (size_t i = 0; i < count; i++) gather_texture(outbox, textures[i]);
  free(textures);
  send_gpDropPlaceholders(outbox);
}
