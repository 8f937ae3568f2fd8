// The captures under way, and the streams and events that take part in them.
#pragma once
#include "graph.h"

typedef struct Capture {
  uint64_t number;
  Graph *graph;
  bool owns_graph;
  CUstreamCaptureMode mode;
  pthread_t thread;
  ObjectId origin;  // the stream in which it began
  bool is_ruined;
  struct Capture *next;
} Capture;

// A stream that is being captured, or an event that was last recorded in one.
typedef struct Member {
  ObjectId id;
  Capture *capture;
  Context *context;
  bool is_blocking;  // only ever a stream
  Edges frontier;    // what the next node would depend on
  void *report;      // the frontier as the program was last told it
  struct Member *next;
} Member;

// Guards all of this, and the graphs that are being captured. Taken before a gate.
void captures_lock(void);
// Returns `result`.
CUresult captures_unlock(CUresult result);
// These two need no lock.
bool captures_exist(void);
CUstreamCaptureMode captures_exchange_mode(CUstreamCaptureMode mode);

// A null graph asks for a new one.
CUresult capture_start(Stream stream, Graph *graph, CUstreamCaptureMode mode, Member **origin);
// Whether the origin has waited for every other stream.
CUresult capture_check_joined(const Capture *capture);
// Frees its graph, unless that is to be kept or is the program's.
void capture_stop(Capture *capture, bool keep_graph);
// Returns the error.
CUresult capture_ruin(Capture *capture, CUresult error);

Member *captured_stream(ObjectId id);
Member *captured_event(ObjectId id);
CUresult member_add_stream(Capture *capture, Stream stream, Member **member);
CUresult member_add_event(Capture *capture, ObjectId event, Member **member);
void member_forget(ObjectId id);
// Adds the edges that its frontier lacks.
CUresult member_follow(Member *member, const Edges *edges);

// A blocking stream of this context that is being captured.
Member *captured_blocking_stream(const Context *context);
// These ruin the captures that forbid the call, if there are any, and then fail.
CUresult captures_refuse_legacy_stream(const Context *context);
CUresult captures_refuse_device_wait(const Vgpu *vgpu);
CUresult captures_refuse_unsafe_call(void);
