#include "caller.h"

bool caller_open(Caller *caller, int memory, int lifeline, NoteReader *read_note) {
  *caller = (Caller){
      .read_note = read_note,
      .sending = PTHREAD_MUTEX_INITIALIZER,
      .waiting = PTHREAD_MUTEX_INITIALIZER,
      .progress = PTHREAD_COND_INITIALIZER,
  };
  return ring_open(&caller->ring, memory, lifeline);
}

CUresult caller_fail(Caller *caller, CUresult failure) {
  CUresult earlier = CUDA_SUCCESS;
  return atomic_compare_exchange_strong(&caller->failure, &earlier, failure) ? failure : earlier;
}

static bool send_record(Caller *caller, const Exchange *exchange) {
  Pipe *calls = &caller->ring.pipes[PIPE_CALLS];
  Record record = {exchange->arguments.size + exchange->bytes_in.size, exchange->ticket, exchange->call};
  pthread_mutex_lock(&caller->sending);
  bool sent = !caller->ring.header->closed && pipe_write(calls, &record, sizeof record) &&
              pipe_write(calls, exchange->arguments.at, exchange->arguments.size) &&
              pipe_write(calls, exchange->bytes_in.at, exchange->bytes_in.size);
  if (sent) pipe_publish(calls);
  pthread_mutex_unlock(&caller->sending);
  return sent;
}

static bool read_note(Caller *caller, const Reply *note) {
  char text[MAX_NOTE_SIZE];
  if (note->size > sizeof text || !pipe_read(&caller->ring.pipes[PIPE_REPLIES], text, note->size))
    return false;
  caller->read_note(note->result, text, note->size);
  return true;
}

static bool read_results(Pipe *replies, const Exchange *exchange) {
  const Reply *reply = &exchange->reply;
  if (reply->result || exchange->drops_results) return pipe_read(replies, NULL, reply->size);
  return reply->size == exchange->results.size + exchange->bytes_out.size &&
         pipe_read(replies, exchange->results.at, exchange->results.size) &&
         pipe_read(replies, exchange->bytes_out.at, exchange->bytes_out.size);
}

// Reads up to and including the next reply, whoever it is for. Returns null if the ring is of no more use.
static Exchange *read_reply(Caller *caller) {
  Pipe *replies = &caller->ring.pipes[PIPE_REPLIES];
  Reply reply;
  for (;;) {
    if (!pipe_read(replies, &reply, sizeof reply)) return NULL;
    if (reply.ticket) break;
    if (!read_note(caller, &reply)) return NULL;
    pipe_release(replies, replies->position);
  }
  pthread_mutex_lock(&caller->waiting);
  Exchange *exchange = caller->unanswered;
  while (exchange && exchange->ticket != reply.ticket) exchange = exchange->next;
  pthread_mutex_unlock(&caller->waiting);
  if (!exchange) return NULL;
  exchange->reply = reply;
  if (!read_results(replies, exchange)) return NULL;
  pipe_release(replies, replies->position);
  return exchange;
}

// Replies come in any order. One waiting thread at a time reads them for all.
static void await_answer(Caller *caller, Exchange *exchange) {
  pthread_mutex_lock(&caller->waiting);
  while (!exchange->answered) {
    if (caller->someone_reads) {
      pthread_cond_wait(&caller->progress, &caller->waiting);
      continue;
    }
    if (caller->failure == LINK_LOST) break;
    caller->someone_reads = true;
    pthread_mutex_unlock(&caller->waiting);
    Exchange *answered = read_reply(caller);
    if (!answered) ring_close(&caller->ring);
    pthread_mutex_lock(&caller->waiting);
    if (answered)
      answered->answered = true;
    else
      caller->failure = LINK_LOST;
    caller->someone_reads = false;
    pthread_cond_broadcast(&caller->progress);
  }
  Exchange **link = &caller->unanswered;
  while (*link != exchange) link = &(*link)->next;
  *link = exchange->next;
  pthread_mutex_unlock(&caller->waiting);
}

CUresult caller_exchange(Caller *caller, Exchange *exchange) {
  TRY(caller->failure);
  if (exchange->bytes_in.size > MAX_RECORD_SIZE - exchange->arguments.size) return CUDA_ERROR_INVALID_VALUE;
  if (caller->divert) return caller->divert(caller, exchange);
  if (!exchange->waits) return send_record(caller, exchange) ? CUDA_SUCCESS : caller_fail(caller, LINK_LOST);

  if (caller->count_round_trip) caller->count_round_trip(exchange->name);
  pthread_mutex_lock(&caller->waiting);
  if (!++caller->last_ticket) caller->last_ticket = 1;
  exchange->ticket = caller->last_ticket;
  exchange->next = caller->unanswered;
  caller->unanswered = exchange;
  pthread_mutex_unlock(&caller->waiting);
  send_record(caller, exchange);  // it fails only on a closed ring, which ends the wait too
  await_answer(caller, exchange);

  if (!exchange->answered ||
      !pipe_await_release(&caller->ring.pipes[PIPE_DOWNLOADS], exchange->reply.downloaded))
    return caller_fail(caller, LINK_LOST);
  if (exchange->reply.failure) return caller_fail(caller, exchange->reply.failure);
  return exchange->reply.result;
}
