#include "uploads.h"

#include <stdlib.h>

#include "driver.h"
#include "memory.h"
#include "process.h"
#include "senders.h"

#define PIECE (1 << 20)

// Room in a pipe, which a copy may still be reading.
typedef struct Piece {
  Pipe *pipe;
  uint64_t end;
  CUevent copied;
  struct Piece *next;
} Piece;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Piece *in_flight, **in_flight_end = &in_flight, *spare;

static void free_room(void *unused) {
  (void)unused;
  pthread_mutex_lock(&lock);
  for (;;) {
    while (!in_flight) pthread_cond_wait(&changed, &lock);
    Piece *piece = in_flight;
    pthread_mutex_unlock(&lock);
    if (piece->copied) driver.cuEventSynchronize(piece->copied);
    pipe_release(piece->pipe, piece->end);
    pthread_mutex_lock(&lock);
    if (!(in_flight = piece->next)) in_flight_end = &in_flight;
    piece->next = spare;
    spare = piece;
    pthread_cond_broadcast(&changed);
  }
}

bool uploads_start(void) { return start_thread(free_room, NULL); }

void uploads_finish(void) {
  pthread_mutex_lock(&lock);
  while (in_flight) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}

// Moves past the next `size` bytes, and has them freed once the stream has got this far.
static CUresult consume(Pipe *pipe, size_t size, CUstream stream) {
  pipe->position += size;
  pthread_mutex_lock(&lock);
  Piece *piece = spare ? spare : allocate(sizeof *piece);
  spare = piece->next;
  CUresult result = CUDA_SUCCESS;
  if (!piece->copied)
    result = driver.cuEventCreate(&piece->copied, CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
  if (!result) result = driver.cuEventRecord(piece->copied, stream);
  *piece = (Piece){pipe, pipe->position, piece->copied, NULL};
  *in_flight_end = piece;
  in_flight_end = &piece->next;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  return result;
}

static uint64_t bytes_due(const Pipe *pipe) { return this_request->connection->upload_end - pipe->position; }

// The link may be down for hours, and the vGPU be parked meanwhile.
static Span next_piece(Pipe *pipe) {
  pthread_mutex_unlock(&state_lock);
  Span piece = pipe_data(pipe, bytes_due(pipe) < PIECE ? bytes_due(pipe) : PIECE);
  pthread_mutex_lock(&state_lock);
  return piece;
}

void uploads_expect(const Request *request) {
  Arguments_gpUpload arguments;
  Request peek = *request;
  request_take(&peek, &arguments, sizeof arguments);
  request->connection->upload_end = request->connection->ring.pipes[PIPE_UPLOADS].position + arguments.size;
}

void uploads_skip_rest(void) {
  Pipe *pipe = &this_request->connection->ring.pipes[PIPE_UPLOADS];
  for (Span piece; bytes_due(pipe) && (piece = next_piece(pipe)).size;)
    consume(pipe, piece.size, gpu.own_stream);
}

CUresult serve_gpUpload(CUdeviceptr to, size_t size, CUstream stream) {
  Pipe *pipe = &this_request->connection->ring.pipes[PIPE_UPLOADS];
  while (bytes_due(pipe)) {
    Span piece = next_piece(pipe);
    if (!piece.size) return LINK_LOST;
    TRY(driver.cuMemcpyHtoDAsync_v2(to + size - bytes_due(pipe), piece.at, piece.size, stream));
    TRY(consume(pipe, piece.size, stream));
  }
  return CUDA_SUCCESS;
}

// The driver has read pageable memory by the time that it returns.
CUresult serve_gpUploadInline(CUdeviceptr to, const void *bytes, size_t size, CUstream stream) {
  return driver.cuMemcpyHtoDAsync_v2(to, bytes, size, stream);
}

CUresult serve_gpUploadPinned(CUdeviceptr to, uint64_t host, size_t size, CUstream stream) {
  TRY(pinned_check(host, size));
  return driver.cuMemcpyHtoDAsync_v2(to, (void *)host, size, stream);
}
