// A random piece of work on buffers, which can go into a stream or a graph.
#pragma once
#include "buffers.h"

struct Work {
  enum Action { STIR, ADD, SET, COPY } action;
  Span to, from;
  Word salt;

  static Work choose(Dice &dice, Buffers &buffers) {
    constexpr Action ACTIONS[] = {STIR, STIR, ADD, ADD, SET, COPY, COPY};
    Action action = ACTIONS[dice.below(7)];
    Buffer *to = buffers.any_that(&Buffer::kernels_reach), *from = to;
    if (action == SET && to->is_pinned()) action = STIR;
    if (action == ADD) from = buffers.any_that(&Buffer::kernels_reach, to);
    if (action == COPY) {
      while (from == to) from = &buffers.any();
      // CUDA may make a copy within the host's memory at once, out of the stream's order.
      if (to->is_pinned() && from->is_pinned()) to = buffers.begin();
      if (dice.one_in(2)) std::swap(to, from);
    }
    size_t count = std::min({dice.size(), to->count, from->count});
    return {action, buffers.part_of(*to, count), buffers.part_of(*from, count), dice.word()};
  }

  void claim(Streams &streams, int stream) const {
    streams.claim(to.buffer->use, stream);
    streams.claim(from.buffer->use, stream);
  }

  void put_in(cudaStream_t stream) const {
    if (action == STIR) stir<<<BLOCKS, BLOCK_SIZE, 0, stream>>>(to.words(), to.count, salt);
    if (action == ADD)
      add_through<<<BLOCKS, BLOCK_SIZE, 0, stream>>>(to.buffer->pointer, to.offset, from.buffer->pointer,
                                                     from.offset, to.count);
    if (action == SET) CHECK(cudaMemsetAsync(to.words(), byte(), to.bytes(), stream));
    if (action == COPY)
      CHECK(cudaMemcpyAsync(to.words(), from.words(), to.bytes(), cudaMemcpyDefault, stream));
  }

  // After `previous`, unless that is null.
  cudaGraphNode_t add_to(cudaGraph_t graph, cudaGraphNode_t previous) {
    cudaGraphNode_t node, *before = previous ? &previous : nullptr;
    size_t count = previous != nullptr;
    Word *words = to.words();
    if (action == COPY) {
      CHECK(cudaGraphAddMemcpyNode1D(&node, graph, before, count, words, from.words(), to.bytes(),
                                     cudaMemcpyDefault));
    } else if (action == SET) {
      cudaMemsetParams fill = {words, 0, byte(), 1, to.bytes(), 1};
      CHECK(cudaGraphAddMemsetNode(&node, graph, before, count, &fill));
    } else {
      void *to_stir[] = {&words, &to.count, &salt};
      void *to_add[] = {&to.buffer->pointer, &to.offset, &from.buffer->pointer, &from.offset, &to.count};
      cudaKernelNodeParams launch = {action == STIR ? (void *)stir : (void *)add_through, BLOCKS, BLOCK_SIZE,
                                     0, action == STIR ? to_stir : to_add};
      CHECK(cudaGraphAddKernelNode(&node, graph, before, count, &launch));
    }
    return node;
  }

  // Often zero, for a page that held data when it was copied ahead and holds none at the pause.
  unsigned byte() const { return salt & 256 ? 0 : salt & 255; }
};
