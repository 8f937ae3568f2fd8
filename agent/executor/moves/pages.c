#include "pages.h"

#include <sys/param.h>

#include "cargo.h"
#include "digests.h"
#include "driver.h"

// Pages that go to a GPU together. Neighbours form runs, under the destination's names.
static struct {
  struct {
    Cargo *cargo;
    Page *page;
  } members[PAGES_IN_A_BATCH];
  Range pieces[PAGES_IN_A_BATCH], runs[PAGES_IN_A_BATCH];
  Digest hashes[PAGES_IN_A_BATCH];
  size_t count, run_count;
  const Targets *targets;
  Round *round;
} batch;

static bool is_used(const Page *page) { return !page->is_unused; }
static bool is_unsure(const Page *page) { return page->is_unsure; }
static bool is_due(const Page *page) { return is_used(page) && !digests_equal(page->ours, page->theirs); }
static bool is_zeros(const Page *page) { return !page->ours.halves[0]; }

static CUresult in_batches(bool (*is_wanted)(const Page *), CUresult (*act)(void)) {
  batch.count = batch.run_count = 0;
  EACH_REGION(cargo, region) {
    for (uint64_t number = 0; region->pages && number < pages_in(region->here); number++) {
      if (!is_wanted(&region->pages[number])) continue;
      Range piece = batch.pieces[batch.count] = page_of(region->here, number);
      if (number && batch.count && batch.members[batch.count - 1].page == &region->pages[number - 1])
        batch.runs[batch.run_count - 1].size += piece.size;
      else
        batch.runs[batch.run_count++] = (Range){region->there + number * MOVE_PAGE, piece.size};
      batch.members[batch.count].cargo = cargo;
      batch.members[batch.count++].page = &region->pages[number];
      if (batch.count < PAGES_IN_A_BATCH) continue;
      TRY(act());
      batch.count = batch.run_count = 0;
    }
  }
  return batch.count ? act() : CUDA_SUCCESS;
}

static CUresult survey_batch(void) {
  pthread_mutex_lock(&reading_lock);
  for (size_t i = 0; i < batch.count; i++)
    if (!batch.members[i].cargo->object) batch.pieces[i].size = 0;
  CUresult result = survey_pieces(departure.key, batch.pieces, batch.count, batch.hashes, batch.targets);
  pthread_mutex_unlock(&reading_lock);
  for (size_t i = 0; i < batch.count && !result; i++) {
    Page *page = batch.members[i].page;
    if (page->is_surveyed && !digests_equal(page->ours, batch.hashes[i]))
      batch.round->changed += batch.pieces[i].size;
    page->ours = batch.hashes[i];
    page->is_surveyed = true;
    if (is_due(page) && !is_zeros(page)) batch.round->due += batch.pieces[i].size;
  }
  return result;
}

CUresult pages_survey(const Targets *targets, Round *round) {
  batch.targets = targets, batch.round = round;
  TRY(in_batches(is_used, survey_batch));
  departure.bytes_due = round->due;
  return CUDA_SUCCESS;
}

static CUresult ask_batch(void) {
  TRY(send_gpHashPages(departure.destination, departure.key, batch.runs, batch.run_count * sizeof(Range),
                       batch.hashes, batch.count * sizeof(Digest)));
  for (size_t i = 0; i < batch.count; i++) {
    batch.members[i].page->theirs = batch.hashes[i];
    batch.members[i].page->is_unsure = false;
  }
  return CUDA_SUCCESS;
}

CUresult pages_ask_destination(void) {
  return departure.file ? CUDA_SUCCESS : in_batches(is_unsure, ask_batch);
}

void pages_doubt_destination(void) {
  EACH_REGION(cargo, region) {
    for (uint64_t number = 0; region->pages && number < pages_in(region->here); number++)
      region->pages[number].is_unsure = true;
  }
}

static CUresult check_batch(void) {
  for (size_t i = 0; i < batch.count; i++) batch.hashes[i] = batch.members[i].page->ours;
  return send_gpCheckPages(departure.destination, departure.key,
                           digest_of(batch.hashes, batch.count * sizeof(Digest)), batch.runs,
                           batch.run_count * sizeof(Range));
}

CUresult pages_check(void) { return in_batches(is_used, check_batch); }

// If the memory has been freed meanwhile, the destination gets whatever is in the room, and frees it too.
static CUresult read_into(Span room, const Cargo *cargo, CUdeviceptr from) {
  CUresult result = CUDA_SUCCESS;
  pthread_mutex_lock(&reading_lock);
  if (cargo->object)
    result = driver.cuMemcpyDtoHAsync_v2(room.at, from, room.size, gpu.move_stream)
                 ?: driver.cuStreamSynchronize(gpu.move_stream);
  pthread_mutex_unlock(&reading_lock);
  return result;
}

static CUresult send_run(const Cargo *cargo, const Region *region, Range part, bool of_zeros) {
  static unsigned runs;
  if (++runs % RUNS_BETWEEN_FLUSHES == 0) departure_flush();
  uint64_t to = region->there + part.start;
  if (of_zeros)
    return send_gpFill(departure.destination, (Fill){.to = to, .count = part.size, .rows = 1, .width = 1}, 0);
  TRY(send_gpUpload(departure.destination, to, part.size, 0));
  for (uint64_t done = 0; done < part.size;) {
    Span room = departure_room(part.size - done);
    if (!room.size) return LINK_LOST;
    TRY(read_into(room, cargo, region->here.start + part.start + done));
    TRY(departure_advance(room.size));
    done += room.size;
  }
  return CUDA_SUCCESS;
}

static CUresult send_region(const Cargo *cargo, Region *region, uint64_t *allowance) {
  Page *pages = region->pages;
  for (uint64_t next = 0, count = pages_in(region->here); next < count && *allowance;) {
    if (!is_due(&pages[next])) {
      next++;
      continue;
    }
    Range part = {next * MOVE_PAGE, 0};
    bool of_zeros = is_zeros(&pages[next]);
    for (; next < count && *allowance && is_due(&pages[next]) && is_zeros(&pages[next]) == of_zeros; next++) {
      uint64_t size = page_of(region->here, next).size;
      part.size += size;
      if (!of_zeros) *allowance -= MIN(size, *allowance);
      pages[next].is_unsure = true;
    }
    TRY(send_run(cargo, region, part, of_zeros));
  }
  return CUDA_SUCCESS;
}

CUresult pages_send(uint64_t most_bytes) {
  EACH_REGION(cargo, region) {
    if (region->pages) TRY(send_region(cargo, region, &most_bytes));
  }
  departure_flush();
  return CUDA_SUCCESS;
}
