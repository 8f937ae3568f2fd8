#include "parked.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "departure.h"
#include "digests.h"
#include "journal.h"

#define END_OF_FILE UINT64_MAX

static Digest seal_of(const Record *record) { return digest_of(record, sizeof *record + record->size); }

static CUresult refuse_for_disk(void) {
  return refuse("its state could not be written to the park folder (%m)");
}

CUresult parked_write(ParkedFile *file, const void *bytes, size_t size) {
  return fwrite(bytes, 1, size, file->stream) == size ? CUDA_SUCCESS : refuse_for_disk();
}

static CUresult write_record(ParkedFile *file, Record *record) {
  Digest seal = seal_of(record);
  CUresult result =
      parked_write(file, record, sizeof *record + record->size) ?: parked_write(file, &seal, sizeof seal);
  record_release(record);
  return result;
}

static CUresult write_exchange(Caller *caller, const Exchange *exchange) {
  return write_record((ParkedFile *)caller, record_of_exchange(exchange));
}

bool parked_open(ParkedFile *file, int descriptor) {
  *file = (ParkedFile){.caller.divert = write_exchange, .stream = fdopen(descriptor, "w")};
  return file->stream;
}

CUresult parked_complete(ParkedFile *file) {
  TRY(write_record(file, record_create(END_OF_FILE, 0)));
  return fflush(file->stream) || fsync(fileno(file->stream)) ? refuse_for_disk() : CUDA_SUCCESS;
}

void parked_close(ParkedFile *file) { fclose(file->stream); }

static CUresult read_bytes(FILE *stream, void *bytes, size_t size) {
  if (fread(bytes, 1, size, stream) == size) return CUDA_SUCCESS;
  return ferror(stream) ? refuse("its parked state cannot be read (%m)") : refuse(DAMAGED_FILE);
}

static CUresult read_record(FILE *stream, Record **record) {
  Record head;
  Digest seal;
  TRY(read_bytes(stream, &head, sizeof head));
  if (head.ticket || head.size > MAX_RECORD_SIZE) return refuse(DAMAGED_FILE);
  *record = record_create(head.call, head.size);
  TRY(read_bytes(stream, *record + 1, head.size) ?: read_bytes(stream, &seal, sizeof seal));
  departure.bytes_sent += head.size;
  return digests_equal(seal, seal_of(*record)) ? CUDA_SUCCESS : refuse(DAMAGED_FILE);
}

// These bytes have no seal: the destination's GPU checks them, as in any move.
static CUresult play_upload(FILE *stream, size_t size) {
  for (Span room; size; size -= room.size) {
    if (!(room = departure_room(size)).size) return LINK_LOST;
    TRY(read_bytes(stream, room.at, room.size));
    TRY(departure_advance(room.size));
  }
  return CUDA_SUCCESS;
}

static bool needs_blocks(uint64_t call) {
  return call == CALL_gpMapBlock || call == CALL_gpCreatePhysical || call == CALL_gpMapView ||
         call == CALL_gpSetAccess || call == CALL_gpCreateTexture || call == CALL_gpReplayMaths;
}

static CUresult play_record(FILE *stream, const Record *record) {
  static unsigned uploads;
  bool is_upload = record->call == CALL_gpUpload && record->size == sizeof(Arguments_gpUpload);
  if (!is_upload || ++uploads % RUNS_BETWEEN_FLUSHES == 0) departure_flush();
  TRY(record_queue(departure.destination, record));
  // A destination without room is found out before the memory is sent.
  if (record->call == CALL_gpExpectAnchors) return send_gpCatchUp(departure.destination);
  return is_upload ? play_upload(stream, ((const Arguments_gpUpload *)(record + 1))->size) : CUDA_SUCCESS;
}

CUresult parked_play(int descriptor, bool is_trial) {
  struct stat facts;
  FILE *stream = fdopen(descriptor, "r");
  if (!stream || fstat(descriptor, &facts)) return refuse("its parked state cannot be read (%m)");
  departure.bytes_due = facts.st_size;
  for (bool is_over = false; !is_over;) {
    Record *record = NULL;
    CUresult result = read_record(stream, &record);
    if (!result && record->call != END_OF_FILE && !(is_trial && needs_blocks(record->call)))
      result = play_record(stream, record);
    is_over = !result && (record->call == END_OF_FILE || (is_trial && record->call == CALL_gpExpectAnchors));
    record_release(record);
    TRY(result);
  }
  departure_flush();
  return send_gpCatchUp(departure.destination);
}
