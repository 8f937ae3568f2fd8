// Changes to mirrored memory, each way. They are dealt with at once, beside the program's own work.
#include <string.h>

#include "downloads.h"
#include "driver.h"
#include "layout.h"
#include "memory.h"
#include "mirrors.h"
#include "orders.h"
#include "own_kernels.h"
#include "senders.h"

#define HASHES_SIZE (HASH_OF(1ULL << 47) - HASHES)
// Fixed places leave those that the driver chooses, for module variables, the same in each executor.
#define TALLY (HASHES + HASHES_SIZE)
#define STAGE (TALLY + (1ULL << 30))

typedef struct {
  MirrorPage harvest[MAX_HARVEST];
  MirrorChange changes[MAX_CHANGES_IN_A_RECORD];
  Tally tally;
} Stage;

static Stage *const stage = (Stage *)STAGE;
static size_t unfetched;  // bytes of the last harvest

static CUresult launch(CUfunction kernel, uint64_t pages, void *order, size_t size) {
  void *packed[] = {EXTRA_BUFFER_POINTER, order, EXTRA_BUFFER_SIZE, &size, NULL};
  return driver.cuLaunchKernel(kernel, (pages + PAGES_IN_A_BLOCK - 1) / PAGES_IN_A_BLOCK, 1, 1,
                               PAGES_IN_A_BLOCK * LANES, 1, 1, 0, gpu.own_stream, NULL, packed);
}

static CUresult start(void) {
  CUdeviceptr granted;
  Range staged = {STAGE, (sizeof *stage / MIRROR_PAGE + 1) * MIRROR_PAGE};
  TRY(driver.cuMemAddressReserve(&granted, HASHES_SIZE + BLOCK_ALIGNMENT, BLOCK_ALIGNMENT, HASHES, 0));
  if (granted != HASHES || !layout_claim(staged)) return CUDA_ERROR_OUT_OF_MEMORY;
  TRY(memory_back((Range){TALLY, BLOCK_ALIGNMENT}, NULL));
  TRY(driver.cuMemHostRegister_v2(stage, staged.size, REGISTER_FOR_KERNELS_TOO));
  // A first launch waits for all other kernels, and later one of those may be waiting for a change.
  TRY(launch(own_kernels.collect, 1, &(CollectOrder){0}, sizeof(CollectOrder)));
  return launch(own_kernels.apply, 1, &(ApplyOrder){0}, sizeof(ApplyOrder));
}

CUresult changes_start(void) {
  static CUresult outcome = CUDA_ERROR_NOT_INITIALIZED;
  return outcome == CUDA_ERROR_NOT_INITIALIZED ? outcome = start() : outcome;
}

// A kernel that waits for these bytes may leave no room for ours, which then has only the hash to set.
static void write_on_host(MirrorChange *change) {
  volatile unsigned char *target = (unsigned char *)change->page.address;
  for (size_t i = 0; i < MIRROR_WORDS; i++, target += 8) {
    unsigned long long word = change->page.words[i];
    if (change->changed[i] == 0xff)
      *(volatile uint64_t *)target = word;
    else
      for (int byte = 0; change->changed[i] >> byte; byte++)
        if (change->changed[i] >> byte & 1) target[byte] = word >> 8 * byte;
    change->changed[i] = 0;
  }
}

CUresult serve_gpApplyChanges(const void *changes, size_t size) {
  ApplyOrder order = {(uint64_t)stage->changes, size / sizeof(MirrorChange)};
  if (!size || size % sizeof(MirrorChange) || size > sizeof stage->changes) return CUDA_ERROR_INVALID_VALUE;
  TRY(changes_start());
  memcpy(stage->changes, changes, size);
  for (MirrorChange *change = stage->changes; change < stage->changes + order.count; change++) {
    if (change->page.address % MIRROR_PAGE || !mirrors_hold(change->page.address, MIRROR_PAGE))
      return CUDA_ERROR_INVALID_VALUE;
    if (mirror_is_on_host(change->page.address)) write_on_host(change);
  }
  TRY(launch(own_kernels.apply, order.count, &order, sizeof order));
  return driver.cuStreamSynchronize(gpu.own_stream);
}

typedef struct {
  uint64_t from, harvest;
  CUresult result;
} Sweep;

static void sweep_mirror(const Range *mirror, void *argument) {
  Sweep *sweep = argument;
  uint64_t from = sweep->from > mirror->start ? sweep->from : mirror->start,
           end = mirror->start + mirror->size;
  CollectOrder order = {from, (end - from) / MIRROR_PAGE, TALLY, sweep->harvest};
  if (from < end && !sweep->result)
    sweep->result = launch(own_kernels.collect, order.pages, &order, sizeof order);
}

static CUresult sweep_all(Sweep sweep) {
  TRY(changes_start());
  TRY(driver.cuMemsetD8Async(TALLY, 0, sizeof(Tally), gpu.own_stream));
  mirrors_each(sweep_mirror, &sweep);
  TRY(sweep.result);
  TRY(driver.cuMemcpyDtoHAsync_v2(&stage->tally, TALLY, sizeof(Tally), gpu.own_stream));
  return driver.cuStreamSynchronize(gpu.own_stream);
}

CUresult serve_gpCollectChanges(uint64_t start, Harvest *harvest) {
  if (start % MIRROR_PAGE) return CUDA_ERROR_INVALID_VALUE;
  TRY(sweep_all((Sweep){.from = start, .harvest = (uint64_t)stage->harvest}));
  harvest->count = stage->tally.count < MAX_HARVEST ? stage->tally.count : MAX_HARVEST;
  harvest->resume_at = stage->tally.missed ? ~stage->tally.missed : 0;
  size_t in_reply = harvest->count < PAGES_IN_A_REPLY ? harvest->count : PAGES_IN_A_REPLY;
  memcpy(harvest->first, stage->harvest, in_reply * sizeof(MirrorPage));
  unfetched = (harvest->count - in_reply) * sizeof(MirrorPage);
  return CUDA_SUCCESS;
}

CUresult serve_gpFetchChanges(uint64_t download, size_t size) {
  if (size > (MAX_HARVEST - PAGES_IN_A_REPLY) * sizeof(MirrorPage)) return CUDA_ERROR_INVALID_VALUE;
  TRY(changes_start());
  downloads_send(download, stage->harvest + PAGES_IN_A_REPLY, size);
  unfetched = 0;
  return CUDA_SUCCESS;
}

CUresult serve_gpSettleMirrors(void) { return sweep_all((Sweep){0}); }

CUresult changes_send_harvest(Caller *destination) {
  return unfetched ? send_gpRestoreHarvest(destination, stage->harvest + PAGES_IN_A_REPLY, unfetched)
                   : CUDA_SUCCESS;
}

CUresult serve_gpRestoreHarvest(const void *pages, size_t size) {
  if (size > (MAX_HARVEST - PAGES_IN_A_REPLY) * sizeof(MirrorPage)) return CUDA_ERROR_INVALID_VALUE;
  TRY(changes_start());
  memcpy(stage->harvest + PAGES_IN_A_REPLY, pages, unfetched = size);
  return CUDA_SUCCESS;
}
