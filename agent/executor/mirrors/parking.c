// Mirrors whose program has fallen silent. They may hold changes that it has yet to fetch.
#include <string.h>
#include <sys/param.h>

#include "driver.h"
#include "mirrors.h"
#include "orders.h"
#include "senders.h"

#define BYTES_IN_A_RECORD (1 << 20)

typedef struct {
  Caller *destination;
  CUresult result;
} Sending;

static CUresult send_mirror(Caller *destination, Range mirror) {
  TRY(send_gpOpenMirror(destination, mirror.start, mirror.size));
  for (uint64_t done = 0; mirror_is_on_host(mirror.start) && done < mirror.size; done += BYTES_IN_A_RECORD)
    TRY(send_gpFillMirror(destination, mirror.start + done, (char *)mirror.start + done,
                          MIN(mirror.size - done, BYTES_IN_A_RECORD)));
  return send_gpUnsettleMirror(destination, mirror.start);
}

static void visit(const Range *mirror, void *argument) {
  Sending *sending = argument;
  if (!sending->result) sending->result = send_mirror(sending->destination, *mirror);
}

CUresult mirrors_send(Caller *destination) {
  Sending sending = {destination, CUDA_SUCCESS};
  mirrors_each(visit, &sending);
  return sending.result ?: changes_send_harvest(destination);
}

CUresult serve_gpFillMirror(uint64_t address, const void *bytes, size_t size) {
  if (!mirrors_hold(address, size) || !mirror_is_on_host(address)) return CUDA_ERROR_INVALID_VALUE;
  memcpy((void *)address, bytes, size);
  return CUDA_SUCCESS;
}

// Every page then counts as changed, and the shim finds the bytes that are.
CUresult serve_gpUnsettleMirror(uint64_t address) {
  const Range *mirror = mirror_at(address);
  if (!mirror) return CUDA_ERROR_INVALID_VALUE;
  TRY(driver.cuMemsetD8Async(HASH_OF(mirror->start), 0xff, mirror->size / MIRROR_PAGE * 8, gpu.own_stream));
  return driver.cuStreamSynchronize(gpu.own_stream);
}
