// The calls that begin, end, question and steer a capture.
#include <stdlib.h>

#include "captures.h"

static bool is_mode(CUstreamCaptureMode mode) { return (unsigned)mode <= CU_STREAM_CAPTURE_MODE_RELAXED; }

static CUresult begin(Stream stream, Graph *graph, const Edges *dependencies, CUstreamCaptureMode mode) {
  Member *origin;
  if (!is_mode(mode)) return CUDA_ERROR_INVALID_VALUE;
  if (!stream.id) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (captured_stream(stream.id)) return CUDA_ERROR_ILLEGAL_STATE;
  TRY(capture_start(stream, graph, mode, &origin));
  CUresult result = member_follow(origin, dependencies);
  if (result) capture_stop(origin->capture, false);
  return result;
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  Stream stream;
  TRY(stream_resolve(handle, &stream));
  captures_lock();
  return captures_unlock(begin(stream, NULL, &(Edges){0}, mode));
}

CUresult cuStreamBeginCapture(CUstream stream) {
  return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph_handle, const CUgraphNode *dependencies,
                                     const CUgraphEdgeData *data, size_t count, CUstreamCaptureMode mode) {
  Stream stream;
  Graph *graph;
  Edges edges;
  TRY(stream_resolve(handle, &stream));
  TRY(graph_find(graph_handle, &graph));
  TRY(edges_read(graph, dependencies, data, count, &edges));
  captures_lock();
  CUresult result = captures_unlock(begin(stream, graph, &edges, mode));
  free(edges.items);
  return result;
}

static CUresult end(Stream stream, CUgraph *graph) {
  const Member *member = captured_stream(stream.id);
  if (!member) return CUDA_ERROR_ILLEGAL_STATE;
  Capture *capture = member->capture;
  if (capture->origin != stream.id) return capture_ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  bool is_own =
      capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || pthread_equal(capture->thread, pthread_self());
  CUresult result = !is_own              ? CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD
                    : capture->is_ruined ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
                                         : capture_check_joined(capture);
  if (graph && !result) *graph = capture->graph->handle;
  capture_stop(capture, !result);
  return result;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
  Stream stream;
  TRY(stream_resolve(handle, &stream));
  if (graph) *graph = NULL;
  captures_lock();
  return captures_unlock(end(stream, graph));
}

static CUresult report_frontier(Member *member, const CUgraphNode **nodes, const CUgraphEdgeData **data) {
  const Edges *frontier = &member->frontier;
  CUgraphNode *handles = reallocarray(member->report, frontier->count + 1, sizeof *handles + sizeof **data);
  if (!handles) return CUDA_ERROR_OUT_OF_MEMORY;
  member->report = handles;
  CUgraphEdgeData *all_data = (CUgraphEdgeData *)(handles + frontier->count);
  for (size_t i = 0; i < frontier->count; i++) {
    handles[i] = frontier->items[i].node->handle;
    all_data[i] = frontier->items[i].data;
    if (!data && !is_ordinary_edge(all_data[i])) return CUDA_ERROR_LOSSY_QUERY;
  }
  *nodes = handles;
  if (data) *data = all_data;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *number,
                                   CUgraph *graph, const CUgraphNode **nodes, const CUgraphEdgeData **data,
                                   size_t *count) {
  Stream stream;
  TRY(stream_resolve(handle, &stream));
  if (!status || (data && !nodes)) return CUDA_ERROR_INVALID_VALUE;
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!captures_exist()) return CUDA_SUCCESS;
  captures_lock();
  Member *member = captured_stream(stream.id);
  if (!member) {
    bool is_implied = !stream.id && captured_blocking_stream(stream.context);
    return captures_unlock(is_implied ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS);
  }
  *status =
      member->capture->is_ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  if (number) *number = member->capture->number;
  if (graph) *graph = member->capture->graph->handle;
  if (count) *count = member->frontier.count;
  return captures_unlock(nodes ? report_frontier(member, nodes, data) : CUDA_SUCCESS);
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *number,
                                   CUgraph *graph, const CUgraphNode **nodes, size_t *count) {
  return cuStreamGetCaptureInfo_v3(stream, status, number, graph, nodes, NULL, count);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *number) {
  return cuStreamGetCaptureInfo_v3(stream, status, number, NULL, NULL, NULL, NULL);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return cuStreamGetCaptureInfo(stream, status, NULL);
}

static CUresult steer(Member *member, const CUgraphNode *nodes, const CUgraphEdgeData *data, size_t count,
                      unsigned flags) {
  Edges edges;
  if (!member) return CUDA_ERROR_ILLEGAL_STATE;
  if (member->capture->is_ruined) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  TRY(edges_read(member->capture->graph, nodes, data, count, &edges));
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) member->frontier.count = 0;
  CUresult result = member_follow(member, &edges);
  free(edges.items);
  return result;
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode *nodes,
                                              const CUgraphEdgeData *data, size_t count, unsigned flags) {
  Stream stream;
  TRY(stream_resolve(handle, &stream));
  if (flags > CU_STREAM_SET_CAPTURE_DEPENDENCIES) return CUDA_ERROR_INVALID_VALUE;
  captures_lock();
  return captures_unlock(steer(captured_stream(stream.id), nodes, data, count, flags));
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *nodes, size_t count,
                                           unsigned flags) {
  return cuStreamUpdateCaptureDependencies_v2(stream, nodes, NULL, count, flags);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  if (!mode || !is_mode(*mode)) return CUDA_ERROR_INVALID_VALUE;
  *mode = captures_exchange_mode(*mode);
  return CUDA_SUCCESS;
}
