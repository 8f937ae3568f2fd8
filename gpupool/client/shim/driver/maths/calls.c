// Where every call of a stand-in arrives.
#include "driver/work.h"
#include "exchange.h"
#include "loading.h"

#define TURNSTILES 64

static CUresult choose_vgpu(const StandIn *stand_in, Packed *packed) {
  Context *context;
  if (packed->vgpu) return CUDA_SUCCESS;
  TRY(stand_in->bind_context());
  TRY(context_current(&context));
  packed->vgpu = context->vgpu;
  return CUDA_SUCCESS;
}

static uint64_t failure(const StandIn *stand_in, const Invocation *invocation, const MathsArgument *arguments,
                        int status) {
  if (invocation->returns != RETURNS_TEXT) return invocation->returns == RETURNS_STATUS ? status : 0;
  const StatusName *each = stand_in->statuses->names;
  while (each->name && each->code != (int)arguments->value) each++;
  return (uint64_t)(each->name ?: "an unknown status");
}

static int status_for(const Statuses *statuses, CUresult result) {
  if (result == CUDA_ERROR_NOT_SUPPORTED) return statuses->unserved;
  return result == CUDA_ERROR_INVALID_HANDLE ? statuses->invalid : statuses->failed;
}

static bool has_role(const Invocation *invocation, const MathsArgument *arguments, MathsRole role) {
  for (int i = 0; i < invocation->count; i++)
    if (arguments[i].role == role) return true;
  return false;
}

static uint64_t make(const StandIn *stand_in, Packed *packed, const Invocation *invocation,
                     const MathsArgument *arguments) {
  uint64_t returned = 0;
  CUresult result = pack(packed, stand_in->library, invocation, arguments)
                        ?: maths_exchange(packed, invocation, arguments, &returned);
  pack_free(packed);
  return result ? failure(stand_in, invocation, arguments, status_for(stand_in->statuses, result)) : returned;
}

// A handle that was given cudaStreamPerThread works in the stream of whichever thread calls.
static uint64_t make_in_own_stream(const StandIn *stand_in, Packed *packed, const Invocation *invocation,
                                   const MathsArgument *arguments) {
  static pthread_mutex_t turnstiles[TURNSTILES];
  uint64_t handle = packed->stream_holder, status = 0;
  Stream own;
  if (stand_in->bind_context() || stream_resolve(STREAM_PER_THREAD, &own)) return stand_in->statuses->failed;
  pthread_mutex_t *turnstile = &turnstiles[object_id(handle) % TURNSTILES];
  pthread_mutex_lock(turnstile);
  if (object_at(handle)->stream != (packed->stream = handle_of(own.id))) {
    uint16_t setter = object_at(handle)->stream_setter;
    status = gpupool_call_maths(stand_in, &(Invocation){setter, setter, SET, RETURNS_STATUS, 2, 0, NO_NOTE},
                                (MathsArgument[]){{handle, 0, ROLE_OBJECT, EFFECT_SETS},
                                                  {(uint64_t)STREAM_PER_THREAD, .role = ROLE_STREAM}});
  }
  if (!status) status = make(stand_in, packed, invocation, arguments);
  pthread_mutex_unlock(turnstile);
  return status;
}

uint64_t gpupool_call_maths(const StandIn *stand_in, const Invocation *invocation, MathsArgument *arguments) {
  const Statuses *statuses = stand_in->statuses;
  Packed packed;
  if (pack_look_up(&packed, invocation, arguments))
    return failure(stand_in, invocation, arguments, statuses->invalid);
  if (invocation->count == 2 && arguments[1].role == ROLE_ITS_STREAM) {
    if (!arguments[0].value || !arguments[1].value) return statuses->invalid;
    *(CUstream *)arguments[1].value = object_at(arguments[0].value)->stream_as_given;
    return 0;
  }
  if (choose_vgpu(stand_in, &packed) || maths_load(packed.vgpu, stand_in->library))
    return failure(stand_in, invocation, arguments, statuses->missing);
  // Libraries read their settings as they make a handle.
  if (invocation->manner == ASK && has_role(invocation, arguments, ROLE_NEW_OBJECT))
    maths_send_variables(packed.vgpu);
  bool follows_thread = invocation->manner >= RUN && packed.stream_holder &&
                        object_at(packed.stream_holder)->stream_as_given == STREAM_PER_THREAD &&
                        !has_role(invocation, arguments, ROLE_STREAM);
  return (follows_thread ? make_in_own_stream : make)(stand_in, &packed, invocation, arguments);
}
