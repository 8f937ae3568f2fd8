#include "captures.h"

#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Capture *_Atomic captures;
static Member *streams, *events;
static __thread CUstreamCaptureMode thread_mode;

void captures_lock(void) { pthread_mutex_lock(&lock); }

CUresult captures_unlock(CUresult result) {
  pthread_mutex_unlock(&lock);
  return result;
}

bool captures_exist(void) { return captures; }

CUstreamCaptureMode captures_exchange_mode(CUstreamCaptureMode mode) {
  CUstreamCaptureMode before = thread_mode;
  thread_mode = mode;
  return before;
}

static Member **link_to(Member **list, ObjectId id) {
  while (*list && (*list)->id != id) list = &(*list)->next;
  return list;
}

Member *captured_stream(ObjectId id) { return *link_to(&streams, id); }

Member *captured_event(ObjectId id) { return *link_to(&events, id); }

static CUresult add_member(Member **list, Member wanted, Member **member) {
  if (!(*member = malloc(sizeof **member))) return CUDA_ERROR_OUT_OF_MEMORY;
  wanted.next = *list;
  **member = wanted;
  *list = *member;
  return CUDA_SUCCESS;
}

CUresult member_add_stream(Capture *capture, Stream stream, Member **member) {
  Member wanted = {stream.id, capture, stream.context, .is_blocking = stream_is_blocking(stream)};
  return add_member(&streams, wanted, member);
}

CUresult member_add_event(Capture *capture, ObjectId event, Member **member) {
  return add_member(&events, (Member){.id = event, .capture = capture}, member);
}

static void remove_member(Member **link) {
  Member *member = *link;
  if (!member) return;
  *link = member->next;
  free(member->frontier.items);
  free(member->report);
  free(member);
}

void member_forget(ObjectId id) {
  remove_member(link_to(&streams, id));
  remove_member(link_to(&events, id));
}

CUresult member_follow(Member *member, const Edges *edges) {
  for (size_t i = 0; i < edges->count; i++)
    if (!edges_find(&member->frontier, edges->items[i].node))
      TRY(edges_append(&member->frontier, edges->items[i]));
  return CUDA_SUCCESS;
}

static void remove_members(Member **link, const Capture *capture) {
  while (*link)
    if ((*link)->capture == capture)
      remove_member(link);
    else
      link = &(*link)->next;
}

CUresult capture_start(Stream stream, Graph *graph, CUstreamCaptureMode mode, Member **origin) {
  static uint64_t last_number;
  Capture *capture = malloc(sizeof *capture);
  if (!capture) return CUDA_ERROR_OUT_OF_MEMORY;
  *capture = (Capture){++last_number, graph, !graph, mode, pthread_self(), stream.id, .next = captures};
  if (!graph && graph_create(true, &capture->graph)) {
    free(capture);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  capture->graph->captures++;
  captures = capture;
  CUresult result = member_add_stream(capture, stream, origin);
  if (result) capture_stop(capture, false);
  return result;
}

CUresult capture_check_joined(const Capture *capture) {
  bool *is_joined = graph_mark_ancestors(capture->graph, &captured_stream(capture->origin)->frontier);
  if (!is_joined) return CUDA_ERROR_OUT_OF_MEMORY;
  CUresult result = CUDA_SUCCESS;
  for (const Member *member = streams; member; member = member->next)
    for (size_t i = 0; member->capture == capture && i < member->frontier.count; i++)
      if (!is_joined[member->frontier.items[i].node->index]) result = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  free(is_joined);
  return result;
}

void capture_stop(Capture *capture, bool keep_graph) {
  Capture *before = captures;
  while (before != capture && before->next != capture) before = before->next;
  if (before == capture)
    captures = capture->next;
  else
    before->next = capture->next;
  remove_members(&streams, capture);
  remove_members(&events, capture);
  capture->graph->captures--;
  if (capture->owns_graph && !keep_graph) graph_free(capture->graph);
  free(capture);
}

CUresult capture_ruin(Capture *capture, CUresult error) {
  capture->is_ruined = true;
  return error;
}

Member *captured_blocking_stream(const Context *context) {
  Member *member = streams;
  while (member && !(member->is_blocking && member->context == context)) member = member->next;
  return member;
}

CUresult captures_refuse_legacy_stream(const Context *context) {
  CUresult result = CUDA_SUCCESS;
  for (Member *member = streams; member; member = member->next)
    if (member->is_blocking && member->context == context)
      result = capture_ruin(member->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  return result;
}

CUresult captures_refuse_device_wait(const Vgpu *vgpu) {
  CUresult result = CUDA_SUCCESS;
  for (Member *member = streams; member; member = member->next)
    if (member->context->vgpu == vgpu)
      result = capture_ruin(member->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return result;
}

static bool forbids_unsafe_calls(const Capture *capture) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
    return false;
  return pthread_equal(capture->thread, pthread_self()) ||
         (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult captures_refuse_unsafe_call(void) {
  CUresult result = CUDA_SUCCESS;
  for (Capture *capture = captures; capture; capture = capture->next)
    if (forbids_unsafe_calls(capture)) result = capture_ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return result;
}
