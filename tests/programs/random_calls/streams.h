// One thread's streams and events. They order all uses of a thing, so that timing cannot change a result.
#pragma once
#include "../check.h"
#include "dice.h"

// The latest work on something.
struct Use {
  int stream = 0;
  Word time = 0;
};

class Streams {
 public:
  static constexpr int COUNT = 4, EVENTS = 4, DEFAULT = 0;

  explicit Streams(Dice &dice) : dice_(dice) {
    for (int n = 1; n < COUNT; n++) create_stream(n);
    for (Event &event : events_) create_event(event);
  }

  cudaStream_t operator[](int n) const { return streams_[n]; }
  int any() { return dice_.below(COUNT); }
  int any_created() { return 1 + dice_.below(COUNT - 1); }

  // The next work in the stream will follow the thing's latest use, and be its latest.
  void claim(Use &use, int stream) {
    if (use.stream != stream && use.time > finished_[use.stream])
      CHECK(cudaStreamWaitEvent(streams_[stream], event_after(use)));
    use = {stream, ++time_};
  }

  // The host may then touch the thing.
  void settle(const Use &use) {
    if (use.time <= finished_[use.stream]) return;
    if (dice_.one_in(2)) return synchronise(use.stream);
    cudaEvent_t event = event_after(use);
    if (dice_.one_in(4)) {
      cudaError_t status = cudaEventQuery(event);
      EXPECT(status == cudaSuccess || status == cudaErrorNotReady);
    }
    CHECK(cudaEventSynchronize(event));
  }

  void record_event() { record(any()); }

  void replace_event() {
    Event &event = events_[dice_.below(EVENTS)];
    CHECK(cudaEventDestroy(event.handle));
    create_event(event);
  }

  void replace_stream() {
    int n = any_created();
    cudaStream_t old = streams_[n];
    bool busy = dice_.one_in(2);
    cudaEvent_t end = busy ? record(n) : nullptr;
    if (!busy) synchronise(n);
    CHECK(cudaStreamDestroy(old));
    create_stream(n);
    if (busy) CHECK(cudaStreamWaitEvent(streams_[n], end));
  }

 private:
  struct Event {
    cudaEvent_t handle;
    Use after;
  };

  // A blocking stream's capture would fail when another thread used the default stream.
  void create_stream(int n) { CHECK(cudaStreamCreateWithFlags(&streams_[n], cudaStreamNonBlocking)); }

  void create_event(Event &event) {
    event.after = {};
    CHECK(cudaEventCreateWithFlags(&event.handle, dice_.one_in(2) ? cudaEventDisableTiming : 0));
  }

  void synchronise(int stream) {
    CHECK(cudaStreamSynchronize(streams_[stream]));
    finished_[stream] = time_;
  }

  cudaEvent_t record(int stream) {
    Event &event = events_[dice_.below(EVENTS)];
    CHECK(cudaEventRecord(event.handle, streams_[stream]));
    event.after = {stream, time_};
    return event.handle;
  }

  // An old one if possible, which may have been recorded before a move.
  cudaEvent_t event_after(const Use &use) {
    for (Event &event : events_)
      if (event.after.stream == use.stream && event.after.time >= use.time) return event.handle;
    return record(use.stream);
  }

  Dice &dice_;
  cudaStream_t streams_[COUNT] = {};
  Event events_[EVENTS];
  Word time_ = 0, finished_[COUNT] = {};
};
