#include "downloads.h"

#include <pthread.h>
#include <unistd.h>

#include "caller.h"
#include "driver.h"
#include "memory.h"
#include "moves/conversation.h"
#include "process.h"

#define LONGEST_NAP_US 1000

typedef struct Buffer {
  void *bytes;
  bool large;
  CUevent filled;
  DownloadPiece piece;
  struct Buffer *next;
} Buffer;

static Pipe *downloads;
static pthread_mutex_t delivering = PTHREAD_MUTEX_INITIALIZER;  // guards the pipe; taken first
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;        // guards the lists
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER;
static Buffer *waiting;  // newest first
static Buffer *spare[2];
static size_t made[2];
static _Atomic size_t undelivered;

// Asking the newest first means that none overtakes an older one of its stream. The result is oldest first.
static Buffer *take_finished(void) {
  Buffer *finished = NULL;
  pthread_mutex_lock(&lock);
  for (Buffer **link = &waiting, *buffer; (buffer = *link);) {
    if (driver.cuEventQuery(buffer->filled) != CUDA_SUCCESS) {
      link = &buffer->next;
      continue;
    }
    *link = buffer->next;
    buffer->next = finished;
    finished = buffer;
  }
  pthread_mutex_unlock(&lock);
  return finished;
}

static void recycle(Buffer *buffer) {
  pthread_mutex_lock(&lock);
  buffer->next = spare[buffer->large];
  spare[buffer->large] = buffer;
  pthread_mutex_unlock(&lock);
}

void downloads_deliver_finished(void) {
  if (!undelivered) return;
  pthread_mutex_lock(&delivering);
  size_t delivered = 0;
  for (Buffer *buffer = take_finished(), *next; buffer; buffer = next) {
    next = buffer->next;
    pipe_write(downloads, &buffer->piece, sizeof buffer->piece);
    pipe_write(downloads, buffer->bytes, buffer->piece.size);
    recycle(buffer);  // before the shim can see that it is done, and count on the buffer
    delivered++;
  }
  if (delivered) pipe_publish(downloads);
  undelivered -= delivered;
  pthread_mutex_unlock(&delivering);
}

bool downloads_are_pending(void) { return undelivered; }

void downloads_lock_pipe(void) { pthread_mutex_lock(&delivering); }

void downloads_unlock_pipe(void) { pthread_mutex_unlock(&delivering); }

void downloads_send(uint64_t download, const void *bytes, size_t size) {
  pthread_mutex_lock(&delivering);
  pipe_write(downloads, &(DownloadPiece){download, 0, size}, sizeof(DownloadPiece));
  pipe_write(downloads, bytes, size);
  pipe_publish(downloads);
  pthread_mutex_unlock(&delivering);
}

// Sends downloads on while the program does other things, so that its next wait finds them there.
static void deliver_early(void *unused) {
  (void)unused;
  for (int nap = 0;; nap = nap < LONGEST_NAP_US ? nap + 50 : nap) {
    pthread_mutex_lock(&lock);
    for (; !waiting; nap = 0) pthread_cond_wait(&queued, &lock);
    pthread_mutex_unlock(&lock);
    usleep(nap);
    downloads_deliver_finished();
  }
}

bool downloads_start(Pipe *pipe) {
  downloads = pipe;
  return start_thread(deliver_early, NULL);
}

static CUresult take_buffer(bool large, Buffer **buffer) {
  pthread_mutex_lock(&lock);
  if ((*buffer = spare[large])) spare[large] = (*buffer)->next;
  pthread_mutex_unlock(&lock);
  if (*buffer) return CUDA_SUCCESS;
  size_t size = large ? LARGE_BUFFER : SMALL_BUFFER;
  if ((made[large] += size) > MAX_BUFFERED_DOWNLOADS)
    fatal("its executor got more downloads than it may buffer");
  *buffer = allocate(sizeof **buffer);
  (*buffer)->large = large;
  TRY(driver.cuMemHostAlloc(&(*buffer)->bytes, size, 0));
  return driver.cuEventCreate(&(*buffer)->filled, CU_EVENT_DISABLE_TIMING);
}

static size_t piece_size(size_t size, size_t offset) {
  return size - offset < LARGE_BUFFER ? size - offset : LARGE_BUFFER;
}

CUresult serve_gpDownloadLater(uint64_t download, CUdeviceptr source, size_t size, CUstream stream) {
  for (size_t offset = 0; offset < size; offset += LARGE_BUFFER) {
    Buffer *buffer;
    TRY(take_buffer(size > SMALL_BUFFER, &buffer));
    buffer->piece = (DownloadPiece){download, offset, piece_size(size, offset)};
    TRY(driver.cuMemcpyDtoHAsync_v2(buffer->bytes, source + offset, buffer->piece.size, stream));
    TRY(driver.cuEventRecord(buffer->filled, stream));
    pthread_mutex_lock(&lock);
    buffer->next = waiting;
    waiting = buffer;
    undelivered++;
    pthread_cond_signal(&queued);
    pthread_mutex_unlock(&lock);
  }
  return CUDA_SUCCESS;
}

static CUresult download_into(Pipe *pipe, CUdeviceptr source, size_t size) {
  CUresult result = CUDA_SUCCESS;
  // The reader expects all of it, so the pipe moves on even past a failure.
  for (size_t done = 0; done < size;) {
    Span room = pipe_room(pipe, piece_size(size, done));
    if (!room.size) return LINK_LOST;
    if (!result) result = driver.cuMemcpyDtoHAsync_v2(room.at, source + done, room.size, gpu.own_stream);
    if (!result) result = driver.cuStreamSynchronize(gpu.own_stream);
    done += room.size;
    pipe->position += room.size;
    pipe_publish_stripes(pipe);
  }
  return result;
}

CUresult serve_gpDownload(uint64_t download, CUdeviceptr source, size_t size, size_t offset,
                          CUstream stream) {
  TRY(driver.cuStreamSynchronize(stream));
  CUresult result = CUDA_SUCCESS;
  for (; offset < size && !result; offset += LARGE_BUFFER) {
    if (conversation_is_frozen()) conversation_yield(offset);
    DownloadPiece piece = {download, offset, piece_size(size, offset)};
    pthread_mutex_lock(&delivering);
    pipe_write(downloads, &piece, sizeof piece);
    result = download_into(downloads, source + offset, piece.size);
    if (result || offset + piece.size == size) pipe_publish(downloads);
    pthread_mutex_unlock(&delivering);
  }
  return result;
}

// A copy to pageable memory has finished when the driver returns.
CUresult serve_gpDownloadInline(void *bytes, CUdeviceptr source, size_t size, CUstream stream) {
  return driver.cuMemcpyDtoHAsync_v2(bytes, source, size, stream);
}

CUresult serve_gpDownloadPinned(uint64_t host, CUdeviceptr source, size_t size, CUstream stream) {
  TRY(pinned_check(host, size));
  return driver.cuMemcpyDtoHAsync_v2((void *)host, source, size, stream);
}
