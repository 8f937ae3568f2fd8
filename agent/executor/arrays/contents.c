#include "contents.h"

#include <string.h>

#include "box_copies.h"
#include "driver.h"

#define WORD sizeof(uint64_t)

static uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 32) * 0x9e3779b97f4a7c15ULL;
  return x ^ x >> 29;
}

static void digest_more(Digest *digest, uint64_t *words, size_t size) {
  memset((char *)words + size, 0, -size % WORD);
  uint64_t first = digest->halves[0], second = digest->halves[1];
  for (size_t i = 0; i < howmany(size, WORD); i++) {
    first = scramble(first ^ words[i]);
    second = scramble(second + words[i]);
  }
  *digest = (Digest){{first, second}};
}

static CUresult send_part(Departure *departure, BoxSide to, const void *bytes, Extent extent) {
  Caller *destination = &departure->destination;
  Pipe *uploads = &destination->ring.pipes[PIPE_UPLOADS];
  TRY(send_gpTakeStaging(destination, SCRATCH_OBJECT, 0));
  TRY(send_gpUpload(destination, ALIAS_OF(SCRATCH_OBJECT), extent_bytes(extent), 0));
  if (!pipe_write(uploads, bytes, extent_bytes(extent))) return LINK_LOST;
  pipe_publish(uploads);
  departure->bytes_sent += extent_bytes(extent);
  TRY(send_gpCopyBox(destination, to, packed_side(ALIAS_OF(SCRATCH_OBJECT), extent), extent, 0));
  return send_gpReturnStaging(destination, SCRATCH_OBJECT, 0);
}

// Digests every array, and sends it too if there is a departure.
static CUresult read_arrays(Digest *digest, Departure *departure) {
  static void *bytes;
  for (Object *array = journal.oldest; array; array = array->newer) {
    if (array->kind != KIND_ARRAY) continue;
    if (!bytes) TRY(driver.cuMemHostAlloc(&bytes, STAGING_SIZE, 0));
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(driver.cuArray3DGetDescriptor_v2(&shape, array->real));
    for (BoxPart part = {0}; box_next_part(array_extent(&shape), &part);) {
      BoxSide side = side_of_part((BoxSide){.array = array->id}, part);
      TRY(box_copy(packed_side((CUdeviceptr)bytes, part.extent), side, part.extent, NULL));
      TRY(driver.cuStreamSynchronize(NULL));
      if (departure) TRY(send_part(departure, side, bytes, part.extent));
      digest_more(digest, bytes, extent_bytes(part.extent));
    }
  }
  return CUDA_SUCCESS;
}

CUresult serve_gpDigestArrays(Digest key, Digest *digest) {
  *digest = key;
  return read_arrays(digest, NULL);
}

CUresult arrays_send(Departure *departure, Digest key) {
  Digest here = key, there;
  TRY(read_arrays(&here, departure));
  if (!memcmp(&here, &key, sizeof key)) return CUDA_SUCCESS;  // there are none
  TRY(send_gpDigestArrays(&departure->destination, key, &there));
  if (!memcmp(&here, &there, sizeof here)) return CUDA_SUCCESS;
  return refuse(departure, "the arrays that arrived differ from what was sent");
}
