// Linking. The executor's driver does it, and its journal keeps the inputs until the link is complete.
#include <stdio.h>
#include <stdlib.h>

#include "backstage.h"
#include "module.h"

// The detail of a link's handle.
typedef struct {
  Jit jit;
  uint32_t input_count;
  char *product;  // once it is there, the executor has no more part in the link
  size_t size;
} Link;

static CUresult start(Vgpu *vgpu, const Jit *jit, CUlinkState *handle) {
  Context *backstage;
  ObjectId id;
  TRY(backstage_find(vgpu, &backstage));
  ENTER_FOR_OUTCOME(channel, vgpu);
  TRY(handle_create(KIND_LINK, backstage, 0, &id));
  Link *link = handle_entry(id)->detail = calloc(1, sizeof *link);
  CUresult result = link ? send_gpStartLink(&channel->caller, id, jit->options) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    handle_release(id);
    return result;
  }
  link->jit = *jit;
  *handle = handle_of(id);
  return jit_answer(&link->jit, &channel->caller, CUDA_SUCCESS);
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *handle) {
  Context *context;
  Jit jit;
  TRY(context_current(&context));
  if (!handle) return CUDA_ERROR_INVALID_VALUE;
  TRY(jit_read(&jit, count, options, values));
  return start(context->vgpu, &jit, handle);
}

CUresult cuLinkAddData_v2(CUlinkState handle, CUjitInputType type, void *bytes, size_t size, const char *name,
                          unsigned count, CUjit_option *options, void **values) {
  Context *context = NULL;
  ObjectId id;
  Jit jit;
  TRY(handle_find(handle, KIND_LINK, &context, &id));
  TRY(jit_read(&jit, count, options, values));
  Link *link = handle_entry(id)->detail;
  if (!bytes || !size || size > MAX_IMAGE_SIZE || link->product) return CUDA_ERROR_INVALID_VALUE;
  if (type == CU_JIT_INPUT_FATBINARY && image_is_wrapper(bytes, size)) {
    Image wrapped = image_at(bytes);
    bytes = (void *)wrapped.bytes;
    size = wrapped.size;
  }
  ENTER_FOR_OUTCOME(channel, context->vgpu);
  LinkInput input = {.number = link->input_count++, .type = type, .options = jit.options};
  if (name) snprintf(input.name, sizeof input.name, "%s", name);
  return jit_answer(jit.options.given & JIT_OUTPUTS ? &jit : &link->jit, &channel->caller,
                    send_gpAddToLink(&channel->caller, id, input, bytes, size));
}

CUresult cuLinkAddFile_v2(CUlinkState handle, CUjitInputType type, const char *path, unsigned count,
                          CUjit_option *options, void **values) {
  Image file;
  TRY(image_read(path, &file));
  CUresult result =
      cuLinkAddData_v2(handle, type, (void *)file.bytes, file.size, path, count, options, values);
  free((void *)file.bytes);
  return result;
}

CUresult cuLinkComplete(CUlinkState handle, void **product, size_t *size) {
  Context *context = NULL;
  ObjectId id;
  TRY(handle_find(handle, KIND_LINK, &context, &id));
  Link *link = handle_entry(id)->detail;
  ENTER_FOR_OUTCOME(channel, context->vgpu);
  if (!link->product) {
    TRY(jit_answer(&link->jit, &channel->caller, send_gpCompleteLink(&channel->caller, id)));
    TRY(outcome_take_product(&channel->caller, &link->product, &link->size));
    TRY(send_gpEndLink(&channel->caller, id));
  }
  if (product) *product = link->product;
  if (size) *size = link->size;
  return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState handle) {
  Context *context = NULL;
  ObjectId id;
  TRY(handle_find(handle, KIND_LINK, &context, &id));
  Link *link = handle_entry(id)->detail;
  ENTER(channel, context->vgpu);
  if (!link->product) send_gpEndLink(&channel->caller, id);
  free(link->product);
  handle_release(id);
  return CUDA_SUCCESS;
}

static CUresult link_all(CUlinkState handle, const void *const *fatbins, Image *product) {
  void *bytes;
  size_t size;
  for (; *fatbins; fatbins++) {
    Image part = image_at(*fatbins);
    TRY(cuLinkAddData_v2(handle, CU_JIT_INPUT_FATBINARY, (void *)part.bytes, part.size, NULL, 0, NULL, NULL));
  }
  TRY(cuLinkComplete(handle, &bytes, &size));
  return image_copy((Image){bytes, size, NULL}, product);
}

CUresult link_fatbins(Vgpu *vgpu, const void *const *fatbins, const Jit *jit, Image *product) {
  CUlinkState handle;
  TRY(start(vgpu, jit, &handle));
  CUresult result = link_all(handle, fatbins, product);
  cuLinkDestroy(handle);
  return result;
}
