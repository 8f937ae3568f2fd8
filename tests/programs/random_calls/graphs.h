// A chain of random work as a graph, captured or built.
#pragma once
#include <shared_mutex>
#include <vector>

#include "work.h"

// Synchronising the device would spoil another thread's capture.
inline std::shared_mutex capturing;

class Graph {
 public:
  bool exists() const { return !chain_.empty(); }

  bool uses(const Buffer &buffer) const {
    for (const Work &work : chain_)
      if (work.to.buffer == &buffer || work.from.buffer == &buffer) return true;
    return false;
  }

  void create(Dice &dice, Streams &streams, Buffers &buffers) {
    for (int left = 1 + dice.below(4); left; left--) chain_.push_back(Work::choose(dice, buffers));
    cudaGraph_t graph = dice.one_in(2) ? capture(streams[streams.any_created()]) : build();
    CHECK(cudaGraphInstantiate(&ready_, graph));
    CHECK(cudaGraphDestroy(graph));
  }

  void launch(Streams &streams, int times) {
    int stream = streams.any();
    for (const Work &work : chain_) work.claim(streams, stream);
    while (times--) CHECK(cudaGraphLaunch(ready_, streams[stream]));
  }

  void destroy() {
    if (exists()) CHECK(cudaGraphExecDestroy(ready_));
    chain_.clear();
  }

 private:
  cudaGraph_t capture(cudaStream_t stream) {
    std::shared_lock lock(capturing);
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (const Work &work : chain_) work.put_in(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
  }

  cudaGraph_t build() {
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    cudaGraphNode_t last = nullptr;
    for (Work &work : chain_) last = work.add_to(graph, last);
    return graph;
  }

  std::vector<Work> chain_;
  cudaGraphExec_t ready_;
};
