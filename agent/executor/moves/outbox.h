// Calls that a move has yet to send. They are gathered under the state's lock and sent without it, so that
// neither a slow destination nor a stalled link holds up the program.
#pragma once
#include "senders.h"

typedef struct Parcel Parcel;

typedef struct {
  Caller caller;  // what is called on this is kept, and seems to succeed
  Parcel *first, **end;
} Outbox;

void outbox_open(Outbox *outbox);
// Shares a kept record, which may be as large as a module.
void outbox_add(Outbox *outbox, Record *kept);
void outbox_take_over(Outbox *outbox, Outbox *other);
// Queues each call, and counts its bytes. It is empty afterwards, whatever happens. Null drops them.
CUresult outbox_send(Outbox *outbox, Caller *destination, uint64_t *bytes_sent);

// A kept one.
Record *record_of_exchange(const Exchange *exchange);
CUresult record_queue(Caller *destination, const Record *record);
