// The buffers through which rows pass between the ring, where they are packed, and their places.
#include "driver.h"

// They are the executor's overhead, like its context, so the GPU memory that they take is bounded.
#define MOST_ON_DEVICE 8
#define MOST_BUFFERS 256

typedef struct {
  CUdeviceptr address;
  bool taken;
  CUstream last_stream;
  CUevent last_use;
} Staging;

static Staging buffers[MOST_BUFFERS];
static size_t count;

// Host memory serves as well, but the driver holds up the caller to fill it.
static Staging *add_buffer(bool on_device) {
  if (count >= (on_device ? MOST_ON_DEVICE : MOST_BUFFERS)) return NULL;
  Staging *buffer = &buffers[count];
  if (!buffer->last_use && driver.cuEventCreate(&buffer->last_use, CU_EVENT_DISABLE_TIMING)) return NULL;
  if (on_device ? driver.cuMemAlloc_v2(&buffer->address, STAGING_SIZE)
                : driver.cuMemHostAlloc((void **)&buffer->address, STAGING_SIZE, 0))
    return NULL;
  count++;
  return buffer;
}

// Where it can, one for which the stream need not wait for another.
static Staging *choose_buffer(CUstream stream) {
  Staging *busy = NULL;
  for (Staging *buffer = buffers; buffer < buffers + count; buffer++) {
    if (buffer->taken) continue;
    if (buffer->last_stream == stream || !driver.cuEventQuery(buffer->last_use)) return buffer;
    busy = buffer;
  }
  Staging *added = add_buffer(true);
  return added ? added : busy ? busy : add_buffer(false);
}

CUresult serve_gpTakeStaging(Object *staging, CUstream stream) {
  Staging *buffer = choose_buffer(stream);
  if (!buffer) return CUDA_ERROR_OUT_OF_MEMORY;
  TRY(driver.cuStreamWaitEvent(stream, buffer->last_use, 0));
  buffer->taken = true;
  staging->range = (Range){buffer->address, STAGING_SIZE};
  return CUDA_SUCCESS;
}

CUresult serve_gpReturnStaging(Object *staging, CUstream stream) {
  for (Staging *buffer = buffers; buffer < buffers + count; buffer++) {
    if (buffer->address != staging->range.start) continue;
    buffer->taken = false;
    buffer->last_stream = stream;
    return driver.cuEventRecord(buffer->last_use, stream);
  }
  return CUDA_ERROR_INVALID_HANDLE;
}
