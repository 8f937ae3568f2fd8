#include "outbox.h"

#include <stdlib.h>
#include <string.h>

#include "journal.h"
#include "process.h"

struct Parcel {
  Record *record;
  Parcel *next;
};

Record *record_of_exchange(const Exchange *exchange) {
  Record *record = record_create(exchange->call, exchange->arguments.size + exchange->bytes_in.size);
  char *end = mempcpy(record + 1, exchange->arguments.at, exchange->arguments.size);
  if (exchange->bytes_in.size) memcpy(end, exchange->bytes_in.at, exchange->bytes_in.size);
  return record;
}

static CUresult keep_exchange(Caller *caller, const Exchange *exchange) {
  Record *record = record_of_exchange(exchange);
  outbox_add((Outbox *)caller, record);
  record_release(record);
  return CUDA_SUCCESS;
}

void outbox_open(Outbox *outbox) {
  *outbox = (Outbox){.caller.divert = keep_exchange, .end = &outbox->first};
}

void outbox_add(Outbox *outbox, Record *kept) {
  Parcel *parcel = *outbox->end = allocate(sizeof *parcel);
  parcel->record = record_share(kept);
  outbox->end = &parcel->next;
}

void outbox_take_over(Outbox *outbox, Outbox *other) {
  if (!other->first) return;
  *outbox->end = other->first;
  outbox->end = other->end;
  outbox_open(other);
}

CUresult record_queue(Caller *destination, const Record *record) {
  return caller_exchange(destination, &(Exchange){record->call, .arguments = {record + 1, record->size}});
}

CUresult outbox_send(Outbox *outbox, Caller *destination, uint64_t *bytes_sent) {
  CUresult result = CUDA_SUCCESS;
  for (Parcel *parcel; (parcel = outbox->first); free(parcel)) {
    outbox->first = parcel->next;
    if (destination && !result && !(result = record_queue(destination, parcel->record)))
      *bytes_sent += parcel->record->size;
    record_release(parcel->record);
  }
  outbox_open(outbox);
  return result;
}
