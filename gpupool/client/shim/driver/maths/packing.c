#include "packing.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/places.h"
#include "digests.h"
#include "driver/work.h"
#include "private.h"

#define PAGE 4096
// No library looks for a coarser alignment.
#define ALIGNMENT_THAT_COUNTS 256
// Nothing is ever mapped below here.
#define LOW_ADDRESSES (64 << 10)

static bool is_in_window(uint64_t address) { return address - WINDOW_OF(0) < MAX_VGPUS * WINDOW_SIZE; }

static bool host_cannot_reach(uint64_t address) {
  Allocation found;
  return is_in_window(address) && (address_find(address, 1, &found) || found.type != MEMORY_MANAGED);
}

static bool is_once(uint16_t function) {
  static atomic_bool named[FUNCTION_COUNT];
  return !atomic_exchange(&named[function], true);
}

static CUresult look_up(Packed *packed, uint16_t function, uint64_t handle, MathsObject **object) {
  CUresult result = object_find(handle, &packed->vgpu, object);
  if (result == CUDA_ERROR_INVALID_CONTEXT && is_once(function))
    gpupool_complain("%s was given objects of two GPUs. Make each descriptor while its own GPU is current.",
                     maths_functions[function]);
  return result ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult pack_look_up(Packed *packed, const Invocation *invocation, MathsArgument *arguments) {
  packed->vgpu = NULL, packed->stream = NULL, packed->stream_holder = 0, packed->call = NULL;
  for (MathsArgument *each = arguments; each < arguments + invocation->count; each++) {
    MathsObject *object;
    if (each->role == ROLE_PLAN) each->value = object_of_plan(each->value), each->role = ROLE_OBJECT;
    if (!each->value) each->size = 0;
    if (each->role == ROLE_OBJECT && each->value) {
      TRY(look_up(packed, invocation->function, each->value, &object));
      if (!packed->stream && (packed->stream = object->stream)) packed->stream_holder = each->value;
      if (each->effect == EFFECT_NONE || each->effect == EFFECT_BUILDS)
        each->size = object->lent_count * LENT_SIZE;
    } else if ((each->role == ROLE_SCALAR || each->role == ROLE_OUT) && host_cannot_reach(each->value)) {
      each->role = ROLE_DEVICE;
    }
    if (each->role == ROLE_DEVICE) each->size = 0;
  }
  return CUDA_SUCCESS;
}

// The value may be shorter than what is taken, and end where its memory does.
static void take_scalar(char *to, const char *from, size_t size) {
  size_t near = MIN(size, PAGE - (uint64_t)from % PAGE);
  memcpy(to, from, near);
  if (near == size) return;
  struct iovec here = {to + near, size - near}, there = {(char *)from + near, size - near};
  if (process_vm_readv(getpid(), &here, 1, &there, 1, 0) < 0 && errno != EFAULT)
    memcpy(to + near, from + near, size - near);  // a sandbox forbids the safe way
}

// Whether kernels can reach it. They may know host memory by another address.
static CUresult place(Packed *packed, uint64_t *address, bool *is_reachable) {
  Allocation found;
  if ((*is_reachable = is_in_window(*address)) || *address < LOW_ADDRESSES) return CUDA_SUCCESS;
  *is_reachable = address_points_to_host(*address, &found) ||
                  (!address_find(*address, 1, &found) && found.type != MEMORY_PAGEABLE);
  return place_parameters(packed->vgpu, address, 1);
}

static void add_alignment(Packed *packed, uint64_t address) {
  digest_add(&packed->own_shape, address ? 1 + __builtin_ctzll(address | ALIGNMENT_THAT_COUNTS) : 0);
}

static CUresult pack_device(Packed *packed, MathsArgument *argument) {
  bool is_reachable;
  TRY(place(packed, &argument->value, &is_reachable));
  if (!is_reachable && argument->value >= LOW_ADDRESSES) {
    if (packed->call->manner >= SET && is_once(packed->call->function))
      gpupool_complain("argument %d of %s is in pageable host memory, which the GPU cannot reach.",
                       (int)(argument - packed->call->arguments) + 1,
                       maths_functions[packed->call->function]);
    // The library may ignore it. If not, it must fault, and not find something else of the executor's there.
    argument->value = PAGE + argument->value % PAGE;
  }
  add_alignment(packed, argument->value);
  // Some calls work in place only under conditions.
  const MathsArgument *same = packed->call->arguments;
  while (same->role != ROLE_DEVICE || same->value != argument->value) same++;
  digest_add(&packed->own_shape, argument - same);
  return CUDA_SUCCESS;
}

static CUresult pack_pointers(Packed *packed, uint64_t *words, size_t count, bool may_lend) {
  for (uint64_t *word = words; word < words + count; word++) {
    bool is_reachable;
    TRY(place(packed, word, &is_reachable));
    if (!is_reachable && may_lend && *word >= LOW_ADDRESSES) {
      if (packed->lent_count == MAX_LENT) return NOT_SERVED("passing more than 64 tensors by value");
      packed->lent[packed->lent_count] = (void *)*word;
      *word = LENT_TAG | packed->lent_count++;
    }
    digest_add(&packed->own_shape, is_reachable);
    if (is_reachable)
      add_alignment(packed, *word);
    else
      digest_add(&packed->own_shape, *word);
  }
  return CUDA_SUCCESS;
}

static CUresult pack_object(Packed *packed, uint64_t handle, MathsEffect effect) {
  MathsObject *object;
  digest_add(&packed->own_shape, !handle);
  if (!handle) return CUDA_SUCCESS;
  TRY(look_up(packed, packed->call->function, handle, &object));
  digest_add_digest(effect ? &packed->shape : &packed->own_shape, object->shape);
  return CUDA_SUCCESS;
}

static CUresult pack_stream(Packed *packed, MathsArgument *argument) {
  Context *context = NULL;
  ObjectId id = 0;
  CUstream given = (CUstream)argument->value;
  if (given > STREAM_LEGACY) TRY(stream_find(given, &context, &id));
  if (context && context->vgpu != packed->vgpu) return CUDA_ERROR_INVALID_HANDLE;
  packed->stream = id ? handle_of(id) : NULL;
  argument->value = id;
  return CUDA_SUCCESS;
}

static CUresult pack_argument(Packed *packed, MathsArgument *argument, char *bytes) {
  const void *given = (const void *)argument->value;
  uint64_t *words = (uint64_t *)bytes;
  size_t size = argument->size, count = size / sizeof *words;
  if (argument->role >= ROLE_IN) argument->value = !!given;
  if (argument->role >= ROLE_IN || argument->role == ROLE_NEW_OBJECT)
    digest_add(&packed->own_shape, size << 8 | argument->role << 1 | !given);
  if (size && argument->role >= ROLE_IN && argument->role != ROLE_SCALAR &&
      (argument->role != ROLE_OUT || packed->call->manner != QUERY))
    memcpy(bytes, given, size);  // an output too, so that what the library leaves alone stays as it is
  switch (argument->role) {
    case ROLE_DEVICE:
      return pack_device(packed, argument);
    case ROLE_STREAM:
      return pack_stream(packed, argument);
    case ROLE_OBJECT:
      for (size_t i = 0; i < size / LENT_SIZE; i++)
        take_scalar(bytes + i * LENT_SIZE, object_at(argument->value)->lent[i], LENT_SIZE);
      return pack_object(packed, argument->value, argument->effect);
    case ROLE_OBJECTS:
      for (size_t i = 0; i < count; i++) TRY(pack_object(packed, words[i], argument->effect));
      return CUDA_SUCCESS;
    case ROLE_POINTERS:
    case ROLE_LENT:
      return pack_pointers(packed, words, count, argument->role == ROLE_LENT);
    case ROLE_SCALAR:
      if (!size) return CUDA_SUCCESS;
      take_scalar(bytes, given, size);
      // A factor of zero can excuse a missing matrix.
      digest_add(&packed->own_shape, !(uint32_t)*words + 2 * !*words);
      return CUDA_SUCCESS;
    case ROLE_IN:
      digest_add_bytes(&packed->own_shape, bytes, size);
      return CUDA_SUCCESS;
    case ROLE_OUT:
      packed->has_outputs |= size > 0;
      return CUDA_SUCCESS;
    case ROLE_NEW_OBJECT:
      return CUDA_SUCCESS;
    default:
      digest_add(&packed->own_shape, argument->value);
      return CUDA_SUCCESS;
  }
}

CUresult pack(Packed *packed, int library, const Invocation *invocation, const MathsArgument *arguments) {
  size_t size = sizeof(MathsCall) + invocation->count * sizeof *arguments;
  for (int i = 0; i < invocation->count; i++)
    if (arguments[i].role != ROLE_NEW_OBJECT) size += maths_padded(arguments[i].size);
  if (size > MAX_MATHS_BYTES - MAX_MATHS_TEXT) return NOT_SERVED("a library call with 16 MiB of host arrays");
  MathsCall *call = packed->call = size <= sizeof packed->usual_room ? packed->usual_room : malloc(size);
  if (!call) return CUDA_ERROR_OUT_OF_MEMORY;
  memset(call, 0, packed->size = size);
  *call = (MathsCall){invocation->function,  invocation->replayed_as, library,
                      invocation->count,     invocation->manner,      invocation->returns == RETURNS_TEXT,
                      .key = invocation->key};
  for (int i = 0; i < call->count; i++) {
    MathsArgument given = arguments[i], *argument = &call->arguments[i];
    argument->value = given.value, argument->role = given.role, argument->effect = given.effect;
    argument->size = given.role == ROLE_NEW_OBJECT ? 0 : given.size;
  }
  packed->shape = packed->own_shape = (Digest){0};
  packed->has_outputs = false, packed->lent_count = 0;
  digest_add(&packed->own_shape, (uint64_t)packed->vgpu->number << 32 | library << 16 | call->function);
  EACH_ARGUMENT(call, argument, bytes) TRY(pack_argument(packed, argument, bytes));
  digest_add_digest(&packed->shape, packed->own_shape);
  call->shape = packed->shape.halves[0];
  return CUDA_SUCCESS;
}

void pack_free(Packed *packed) {
  if ((char *)packed->call != packed->usual_room) free(packed->call);
}
