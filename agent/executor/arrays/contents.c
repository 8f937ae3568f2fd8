#include "contents.h"

#include <stdlib.h>
#include <string.h>

#include "box_copies.h"
#include "digests.h"
#include "driver.h"
#include "moves/arrival.h"
#include "moves/departure.h"
#include "process.h"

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

typedef struct {
  ObjectId id;
  Extent extent;
} Array;

static char *part_bytes;

static Extent extent_of(const Object *array) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  return driver.cuArray3DGetDescriptor_v2(&shape, array->real) ? (Extent){0} : array_extent(&shape);
}

uint64_t arrays_size(void) {
  uint64_t size = 0;
  for (const Object *array = journal.oldest; array; array = array->newer)
    if (array->kind == KIND_ARRAY) size += extent_bytes(extent_of(array));
  return size;
}

// Ends with one of number zero.
static Array *list_arrays(void) {
  Array *arrays = NULL;
  size_t count = 0;
  for (const Object *array = journal.oldest;; array = array->newer) {
    if (array && array->kind != KIND_ARRAY) continue;
    arrays = grown(arrays, count, sizeof *arrays);
    arrays[count++] = array ? (Array){array->id, extent_of(array)} : (Array){0};
    if (!array) return arrays;
  }
}

static CUresult read_part(BoxSide side, Extent extent, Digest *digest) {
  if (!part_bytes) TRY(driver.cuMemHostAlloc((void **)&part_bytes, STAGING_SIZE, 0));
  TRY(box_copy(packed_side((CUdeviceptr)part_bytes, extent), side, extent, gpu.move_stream));
  TRY(driver.cuStreamSynchronize(gpu.move_stream));
  digest_more(digest, (uint64_t *)part_bytes, extent_bytes(extent));
  return CUDA_SUCCESS;
}

static CUresult send_part(BoxSide side, Extent extent, Digest *digest) {
  Caller *destination = departure.destination;
  pthread_mutex_lock(&state_lock);
  CUresult result = read_part(side, extent, digest);
  pthread_mutex_unlock(&state_lock);
  TRY(result);
  TRY(send_gpTakeStaging(destination, SCRATCH_OBJECT, 0));
  TRY(send_gpUpload(destination, ALIAS_OF(SCRATCH_OBJECT), extent_bytes(extent), 0));
  for (size_t done = 0; done < extent_bytes(extent);) {
    Span room = departure_room(extent_bytes(extent) - done);
    if (!room.size) return LINK_LOST;
    memcpy(room.at, part_bytes + done, room.size);
    TRY(departure_advance(room.size));
    done += room.size;
  }
  departure_flush();
  TRY(send_gpCopyBox(destination, side, packed_side(ALIAS_OF(SCRATCH_OBJECT), extent), extent, 0));
  return send_gpReturnStaging(destination, SCRATCH_OBJECT, 0);
}

// Frees the list.
static CUresult each_part(Array *arrays, CUresult (*take)(BoxSide, Extent, Digest *), Digest *digest) {
  CUresult result = CUDA_SUCCESS;
  for (const Array *array = arrays; array->id; array++)
    for (BoxPart part = {0}; !result && box_next_part(array->extent, &part);)
      result = take(side_of_part((BoxSide){.array = array->id}, part), part.extent, digest);
  free(arrays);
  return result;
}

CUresult serve_gpCheckArrays(Digest key, Digest expected) {
  TRY(driver.cuStreamSynchronize(NULL));  // in which they arrive
  TRY(each_part(list_arrays(), read_part, &key));
  return digests_equal(key, expected) ? CUDA_SUCCESS
                                      : arrival_refuse("the arrays that arrived differ from what was sent");
}

CUresult arrays_send(void) {
  Digest digest = departure.key;
  pthread_mutex_lock(&state_lock);
  Array *arrays = list_arrays();
  pthread_mutex_unlock(&state_lock);
  TRY(each_part(arrays, send_part, &digest));
  return send_gpCheckArrays(departure.destination, departure.key, digest);
}
