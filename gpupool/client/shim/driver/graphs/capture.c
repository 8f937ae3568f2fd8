#include "capture.h"

#include "captures.h"
#include "memory.h"

// The flag of a record or a wait that is to become a node.
#define EXTERNAL 1

// Where each event was last recorded. Pages of it that no event has touched cost nothing.
static _Atomic enum __attribute__((packed)) { NOWHERE, IN_STREAM, IN_CAPTURE } recorded[MAX_OBJECTS];

static CUresult describe(Member *member, const Work *work, Task *task) {
  Graph *graph = member->capture->graph;
  if (work->kind == WORK_FREE) return task_free_memory(graph, ((const FreeWork *)work)->address, task);
  if (work->kind != WORK_ALLOCATE) return task_capture(work, member->context, task);
  const AllocateWork *allocation = (const AllocateWork *)work;
  TRY(task_allocate(graph, &member->frontier, member->context, allocation->size, task));
  *allocation->address = graph_memory_address(task->memory);
  return CUDA_SUCCESS;
}

static CUresult add_node(Member *member, const Work *work) {
  Task task;
  Node *node;
  TRY(describe(member, work, &task));
  TRY(graph_add(member->capture->graph, &member->frontier, &task, &node));
  member->frontier.count = 0;
  return edges_append(&member->frontier, (Edge){.node = node});
}

static CUresult record(Member *stream, ObjectId id) {
  Member *event;
  member_forget(id);
  TRY(member_add_event(stream->capture, id, &event));
  recorded[id] = IN_CAPTURE;
  return member_follow(event, &stream->frontier);
}

static CUresult join(Member *stream, ObjectId id) {
  const Member *event = captured_event(id);
  if (!event)
    return recorded[id] == NOWHERE     ? CUDA_SUCCESS
           : recorded[id] == IN_STREAM ? CUDA_ERROR_STREAM_CAPTURE_ISOLATION
                                       : CUDA_ERROR_INVALID_VALUE;
  if (event->capture != stream->capture) return capture_ruin(event->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  return member_follow(stream, &event->frontier);
}

static bool is_external(const Work *work) {
  return (work->kind == WORK_RECORD || work->kind == WORK_WAIT) &&
         ((const EventWork *)work)->flags & EXTERNAL;
}

static CUresult take(Member *member, const Work *work) {
  if (member->capture->is_ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  CUresult result = work->blocking              ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                    : is_external(work)         ? add_node(member, work)
                    : work->kind == WORK_RECORD ? record(member, work->event)
                    : work->kind == WORK_WAIT   ? join(member, work->event)
                                                : add_node(member, work);
  return result ? capture_ruin(member->capture, result) : CUDA_SUCCESS;
}

// A stream joins a capture by waiting for one of its events.
static CUresult fork_to(Stream stream, const Member *event) {
  Member *member;
  if (event->capture->is_ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (!stream.id) return capture_ruin(event->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  TRY(member_add_stream(event->capture, stream, &member));
  return member_follow(member, &event->frontier);
}

static bool claim(Stream stream, const Work *work, CUresult *result) {
  Member *member;
  if (!stream.id && (*result = captures_refuse_legacy_stream(stream.context))) return true;
  if ((member = captured_stream(stream.id)))
    *result = take(member, work);
  else if (work->kind == WORK_WAIT && !is_external(work) && (member = captured_event(work->event)))
    *result = fork_to(stream, member);
  else if (work->kind == WORK_RECORD)
    member_forget(work->event);
  return member;
}

// An event that was last recorded in a capture means nothing once that has ended.
static CUresult check_outside_capture(ObjectId event) {
  return recorded[event] == IN_CAPTURE ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

bool capture_claims(Stream stream, const Work *work, CUresult *result) {
  if (captures_exist()) {
    captures_lock();
    bool is_claimed = claim(stream, work, result);
    captures_unlock(CUDA_SUCCESS);
    if (is_claimed) return true;
  }
  if (work->kind == WORK_RECORD) capture_note_record(work->event);
  return work->kind == WORK_WAIT && (*result = check_outside_capture(work->event));
}

void capture_note_record(ObjectId event) { recorded[event] = IN_STREAM; }

CUresult capture_note_failure(Stream stream, CUresult error) {
  if (!captures_exist()) return error;
  captures_lock();
  const Member *member = captured_stream(stream.id);
  return captures_unlock(member ? capture_ruin(member->capture, error) : error);
}

CUresult capture_allows_stream_wait(Stream stream) {
  if (!captures_exist()) return CUDA_SUCCESS;
  captures_lock();
  const Member *member = captured_stream(stream.id);
  if (member) return captures_unlock(capture_ruin(member->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
  CUresult result = stream.id ? CUDA_SUCCESS : captures_refuse_legacy_stream(stream.context);
  return captures_unlock(result ? result : captures_refuse_unsafe_call());
}

CUresult capture_allows_event_wait(ObjectId event) {
  if (!captures_exist()) return check_outside_capture(event);
  captures_lock();
  const Member *member = captured_event(event);
  return captures_unlock(member ? capture_ruin(member->capture, CUDA_ERROR_CAPTURED_EVENT)
                                : captures_refuse_unsafe_call() ?: check_outside_capture(event));
}

CUresult capture_allows_event_timing(ObjectId event) {
  if (!captures_exist()) return check_outside_capture(event);
  captures_lock();
  return captures_unlock(captured_event(event) ? CUDA_ERROR_CAPTURED_EVENT : check_outside_capture(event));
}

CUresult capture_allows_device_wait(Vgpu *vgpu) {
  if (!captures_exist()) return CUDA_SUCCESS;
  captures_lock();
  return captures_unlock(captures_refuse_device_wait(vgpu));
}

CUresult capture_allows_unsafe_call(void) {
  if (!captures_exist()) return CUDA_SUCCESS;
  captures_lock();
  return captures_unlock(captures_refuse_unsafe_call());
}

void capture_forget(ObjectId id) {
  recorded[id] = NOWHERE;
  if (!captures_exist()) return;
  captures_lock();
  const Member *member = captured_stream(id);
  if (member && member->capture->origin == id)
    capture_stop(member->capture, false);
  else
    member_forget(id);
  captures_unlock(CUDA_SUCCESS);
}
