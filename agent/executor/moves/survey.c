#include "survey.h"

#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "layout.h"
#include "memory.h"
#include "own_kernels.h"
#include "process.h"

// In host memory, so that a full GPU can be left. A fixed place keeps module variables' places the same.
typedef struct {
  _Alignas(4096) char spare[SPARE_BUFFER_SIZE];
  Range pieces[PAGES_IN_A_BATCH], targets[MOST_TARGETS];
  Digest hashes[PAGES_IN_A_BATCH];
  SurveyHit hits[MOST_TARGETS];
} Stage;

static Stage *const stage = (Stage *)0x420000000000ULL;

pthread_mutex_t reading_lock = PTHREAD_MUTEX_INITIALIZER;

static CUresult launch(SurveyOrder order) {
  void *packed[] = {EXTRA_BUFFER_POINTER, &order, EXTRA_BUFFER_SIZE, &(size_t){sizeof order}, NULL};
  return driver.cuLaunchKernel(own_kernels.survey, order.piece_count / PIECES_IN_A_BLOCK + 1, 1, 1,
                               PIECES_IN_A_BLOCK * SURVEY_LANES, 1, 1, 0, gpu.move_stream, NULL, packed);
}

static CUresult start(void) {
  static bool is_started;
  Range pages = {(uint64_t)stage, sizeof *stage};
  if (is_started) return CUDA_SUCCESS;
  if (!layout_claim(pages)) return CUDA_ERROR_OUT_OF_MEMORY;
  CUresult result = driver.cuMemHostRegister_v2(stage, sizeof *stage, REGISTER_FOR_KERNELS_TOO);
  if (result) return layout_release(pages), result;
  is_started = true;
  return launch((SurveyOrder){0});
}

CUresult survey_prepare(void) {
  pthread_mutex_lock(&reading_lock);
  CUresult result = start();
  pthread_mutex_unlock(&reading_lock);
  return result;
}

char *survey_spare_buffer(void) { return stage->spare; }

CUresult survey_pieces(Digest key, const Range *pieces, size_t count, Digest *hashes,
                       const Targets *targets) {
  SurveyOrder order = {(uint64_t)stage->pieces,
                       count,
                       (uint64_t)stage->hashes,
                       {key.halves[0], key.halves[1]},
                       (uint64_t)stage->targets,
                       targets ? targets->count : 0,
                       .lowest = 1,
                       .hits = (uint64_t)stage->hits};
  TRY(start());
  memcpy(stage->pieces, pieces, count * sizeof *pieces);
  if (order.target_count) {
    const Range *last = &targets->ranges[targets->count - 1];
    order.lowest = targets->ranges->start, order.highest = last->start + last->size;
    memcpy(stage->targets, targets->ranges, targets->count * sizeof(Range));
    memcpy(stage->hits, targets->hits, targets->count * sizeof(SurveyHit));
  }
  TRY(launch(order));
  TRY(driver.cuStreamSynchronize(gpu.move_stream));
  if (hashes) memcpy(hashes, stage->hashes, count * sizeof *hashes);
  if (order.target_count) memcpy(targets->hits, stage->hits, targets->count * sizeof(SurveyHit));
  return CUDA_SUCCESS;
}

static CUresult search_blocks(const Targets *targets) {
  static Range pieces[PAGES_IN_A_BATCH];
  size_t count = 0;
  for (const Object *block = journal.oldest; block; block = block->newer)
    for (uint64_t page = 0; block->kind == KIND_BLOCK && page < pages_in(block->range); page++) {
      pieces[count++] = page_of(block->range, page);
      if (count < PAGES_IN_A_BATCH) continue;
      TRY(survey_pieces((Digest){0}, pieces, count, NULL, targets));
      count = 0;
    }
  return survey_pieces((Digest){0}, pieces, count, NULL, targets);
}

CUresult serve_gpFindPointer(const void *ranges, size_t size, uint64_t *pointer) {
  if (!size || size % sizeof(Range) || size / sizeof(Range) > MOST_TARGETS) return CUDA_ERROR_INVALID_VALUE;
  Targets targets = {ranges, allocate(size / sizeof(Range) * sizeof(SurveyHit)), size / sizeof(Range)};
  pthread_mutex_lock(&reading_lock);
  CUresult result = search_blocks(&targets);
  pthread_mutex_unlock(&reading_lock);
  for (size_t i = 0; i < targets.count; i++)
    if (targets.hits[i].inside || targets.hits[i].at_end) *pointer = targets.ranges[i].start;
  free(targets.hits);
  return result;
}
