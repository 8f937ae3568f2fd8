#include "survey.h"

#include "driver.h"
#include "own_kernels.h"
#include "survey_layout.h"

#define BYTES_PER_BLOCK (SURVEY_THREADS * SURVEY_WORDS_PER_THREAD * 8)
_Static_assert(BLOCK_ALIGNMENT % BYTES_PER_BLOCK == 0, "the kernel has no bounds check");

static CUresult launch(SurveyOrder order, unsigned blocks, CUstream stream) {
  void *packed[] = {EXTRA_BUFFER_POINTER, &order, EXTRA_BUFFER_SIZE, &(size_t){sizeof order}, NULL};
  return driver.cuLaunchKernel(own_kernels.survey, blocks, 1, 1, SURVEY_THREADS, 1, 1, 0, stream, NULL,
                               packed);
}

CUresult survey_prepare(void) { return launch((SurveyOrder){0}, 1, gpu.own_stream); }

static CUresult run(SurveyOrder order, const Range *ranges, SurveyFindings *findings) {
  TRY(driver.cuMemsetD8Async(order.findings, 0, sizeof *findings, NULL));
  if (order.range_count)
    TRY(driver.cuMemcpyHtoDAsync_v2(order.ranges, ranges, order.range_count * sizeof *ranges, NULL));
  for (Object *block = journal.oldest; block; block = block->newer) {
    if (block->kind != KIND_BLOCK) continue;
    order.start = block->range.start;
    TRY(launch(order, block->range.size / BYTES_PER_BLOCK, NULL));
  }
  return driver.cuMemcpyDtoHAsync_v2(findings, order.findings, sizeof *findings, NULL);
}

CUresult survey_memory(Digest key, const Range *ranges, size_t count, Digest *digest,
                       uint64_t *stray_pointer) {
  SurveyFindings findings;
  SurveyOrder order = {.key = {key.halves[0], key.halves[1]}, .range_count = count, .lowest = 1};
  if (count) {
    order.lowest = ranges[0].start;
    order.highest = ranges[count - 1].start + ranges[count - 1].size;
  }
  TRY(driver.cuMemAlloc_v2(&order.findings, sizeof findings + count * sizeof *ranges));
  order.ranges = order.findings + sizeof findings;
  CUresult result = run(order, ranges, &findings);
  driver.cuMemFree_v2(order.findings);
  TRY(result);
  *digest = (Digest){0};
  for (int thread = 0; thread < SURVEY_THREADS; thread++)
    for (int half = 0; half < 2; half++) digest->halves[half] += findings.sums[thread][half];
  *stray_pointer = findings.stray_pointer;
  return CUDA_SUCCESS;
}

CUresult serve_gpDigestMemory(Digest key, Digest *digest) {
  uint64_t none;
  return survey_memory(key, NULL, 0, digest, &none);
}

CUresult serve_gpFindPointer(const void *ranges, size_t size, uint64_t *pointer) {
  if (!size || size % sizeof(Range)) return CUDA_ERROR_INVALID_VALUE;
  return survey_memory((Digest){0}, ranges, size / sizeof(Range), &(Digest){0}, pointer);
}
