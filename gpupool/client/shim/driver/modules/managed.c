#include "managed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "backstage.h"
#include "core/session.h"
#include "private.h"

// A cubin does not say what alignment a variable needs.
#define VARIABLE_ALIGNMENT 256
#define ATTACH_GLOBAL 1

const ManagedVariable *managed_find(const ManagedVariable *list, const char *name) {
  while (list && strcmp(list->name, name)) list = list->next;
  return list;
}

void managed_free(ManagedVariable *list) {
  for (ManagedVariable *next; list; list = next) {
    next = list->next;
    if (list->allocated_in && cuCtxPushCurrent_v2(list->allocated_in->handle) == CUDA_SUCCESS) {
      cuMemFree_v2(list->address);
      cuCtxPopCurrent_v2(NULL);
    }
    free(list);
  }
}

static FILE *open_scratch(void) {
  int descriptor = memfd_create("gpupool-image", MFD_CLOEXEC);
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
  if (descriptor >= 0 && !file) close(descriptor);
  return file;
}

// Takes over the question. gpupool/client/managed.py has the other half, and says why if it refuses.
static CUresult ask_wrapper(int wrapper, FILE *question, Image *answer) {
  Message message;
  bool written = !fflush(question) && !ferror(question);
  bool answered =
      written && session_say(wrapper, SAY_IMAGE, 0, fileno(question)) && session_hear(wrapper, &message);
  fclose(question);
  if (!answered) return written ? LINK_LOST : CUDA_ERROR_OUT_OF_MEMORY;
  if (message.descriptor_count != 1) return CUDA_ERROR_NOT_SUPPORTED;
  CUresult result = image_read_descriptor(message.descriptors[0], answer);
  close(message.descriptors[0]);
  return result;
}

// Each line is `SIZE HAS_VALUE NAME`. Until they are allocated, the new ones' addresses are offsets.
static CUresult read_listing(char *listing, const ManagedVariable *known, ManagedVariable **end,
                             size_t *total) {
  for (char *line; (line = strsep(&listing, "\n")) && *line;) {
    size_t size = strtoull(line, &line, 10);
    bool has_value = strtoul(line, &line, 10);
    line += *line == ' ';
    if (managed_find(known, line)) continue;
    if (!(*end = malloc(sizeof **end + strlen(line) + 1))) return CUDA_ERROR_OUT_OF_MEMORY;
    **end = (ManagedVariable){.address = *total, .size = size, .awaits_value = has_value};
    strcpy((*end)->name, line);
    end = &(*end)->next;
    *total += (size / VARIABLE_ALIGNMENT + 1) * VARIABLE_ALIGNMENT;
  }
  return CUDA_SUCCESS;
}

static CUresult allocate(ManagedVariable *fresh, Vgpu *vgpu, size_t total) {
  Context *backstage;
  CUdeviceptr start;
  TRY(backstage_find(vgpu, &backstage));
  TRY(cuCtxPushCurrent_v2(backstage->handle));
  // A module's first use may fall in a capture, which forbids only the program's own allocations.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  CUresult result = cuMemAllocManaged(&start, total, ATTACH_GLOBAL);
  cuThreadExchangeStreamCaptureMode(&mode);
  cuCtxPopCurrent_v2(NULL);
  TRY(result);
  fresh->allocated_in = backstage;
  for (; fresh; fresh = fresh->next) fresh->address += start;
  return CUDA_SUCCESS;
}

static CUresult add_variables(ManagedVariable **list, Vgpu *vgpu, char *listing) {
  ManagedVariable *fresh = NULL;
  size_t total = 0;
  CUresult result = read_listing(listing, *list, &fresh, &total);
  if (!result && fresh) result = allocate(fresh, vgpu, total);
  if (result) {
    managed_free(fresh);
    return result;
  }
  while (*list) list = &(*list)->next;
  *list = fresh;
  return CUDA_SUCCESS;
}

static CUresult place(int wrapper, ManagedVariable **list, Vgpu *vgpu, Image image, Image *rewritten) {
  Image listing;
  FILE *question = open_scratch();
  if (!question) return CUDA_ERROR_OPERATING_SYSTEM;
  fwrite(image.bytes, 1, image.size, question);
  TRY(ask_wrapper(wrapper, question, &listing));
  CUresult result = add_variables(list, vgpu, (char *)listing.bytes);
  free((void *)listing.bytes);
  if (result || !listing.size) return result;

  if (!(question = open_scratch())) return CUDA_ERROR_OPERATING_SYSTEM;
  for (const ManagedVariable *each = *list; each; each = each->next)
    fprintf(question, "%llu %s\n", each->address, each->name);
  return ask_wrapper(wrapper, question, rewritten);
}

CUresult managed_place(ManagedVariable **list, Vgpu *vgpu, Image image, Image *rewritten) {
  int wrapper = session_connect();
  if (wrapper < 0) return LINK_LOST;
  CUresult result = place(wrapper, list, vgpu, image, rewritten);
  close(wrapper);
  return result;
}

static CUresult read_value(Caller *caller, ObjectId id, const ManagedVariable *variable, size_t size) {
  if (size != variable->size) return CUDA_ERROR_INVALID_IMAGE;
  for (size_t done = 0; done < size; done += MAX_INLINE_COPY)
    TRY(send_gpReadVariable(caller, id, done, (char *)variable->address + done,
                            size - done < MAX_INLINE_COPY ? size - done : MAX_INLINE_COPY));
  return CUDA_SUCCESS;
}

// Through no stream of the program's, which may be busy or capturing.
static CUresult initialise(const ManagedVariable *variable, ObjectId module) {
  Context *context = handle_entry(module)->context;
  ObjectId id;
  size_t size;
  ENTER(channel, context->vgpu);
  TRY(handle_create(KIND_VARIABLE, context, 0, &id));
  CUresult result = send_gpFindVariable(&channel->caller, id, module, variable->name, &size);
  if (!result) {
    result = read_value(&channel->caller, id, variable, size);
    send_gpForgetVariable(&channel->caller, id);
  }
  handle_release(id);
  return result;
}

CUresult managed_initialise(ManagedVariable *list, ObjectId module) {
  for (; list; list = list->next) {
    CUresult result = list->awaits_value ? initialise(list, module) : CUDA_SUCCESS;
    if (result == CUDA_ERROR_NOT_FOUND) continue;  // it is in the code for another architecture
    TRY(result);
    list->awaits_value = false;
  }
  return CUDA_SUCCESS;
}
