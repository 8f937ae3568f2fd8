// One thread's memory, of every kind.
#pragma once
#include <algorithm>
#include <cstring>

#include "kernels.h"
#include "streams.h"

enum Kind { DEVICE, STREAM_ORDERED, MANAGED, MAPPED, PINNED };

struct Buffer {
  Kind kind;
  Word *words = nullptr;
  size_t count;
  Word **pointer;  // where device memory holds `words`
  Use use;         // of both

  bool kernels_reach() const { return kind != PINNED; }
  bool host_reaches() const { return kind >= MANAGED; }
  bool is_pinned() const { return kind >= MAPPED; }
};

struct Span {
  Buffer *buffer;
  size_t offset, count;

  Word *words() const { return buffer->words + offset; }
  size_t bytes() const { return count * sizeof(Word); }
};

class Buffers {
 public:
  static constexpr int COUNT = 10;

  Buffers(Dice &dice, Streams &streams) : dice_(dice), streams_(streams) {
    Word **pointers;
    CHECK(cudaMalloc(&pointers, COUNT * sizeof *pointers));
    for (int n = 0; n < COUNT; n++) {
      all_[n].pointer = pointers + n;
      allocate(all_[n]);
    }
  }

  Buffer *begin() { return all_; }
  Buffer *end() { return all_ + COUNT; }
  Buffer &any() { return all_[dice_.below(COUNT)]; }

  // Null if there is none of the sort.
  Buffer *any_that(bool (Buffer::*suits)() const, const Buffer *but = nullptr) {
    for (int n = 0, first = dice_.below(COUNT); n < COUNT; n++) {
      Buffer *buffer = &all_[(first + n) % COUNT];
      if (buffer != but && (buffer->*suits)()) return buffer;
    }
    return nullptr;
  }

  Span part_of(Buffer &buffer) { return part_of(buffer, std::min(dice_.size(), buffer.count)); }
  Span part_of(Buffer &buffer, size_t count) {
    return {&buffer, dice_.below(buffer.count - count + 1), count};
  }

  // It starts as zeros, and much of a large one stays so.
  void allocate(Buffer &buffer) {
    constexpr Kind RARE[] = {STREAM_ORDERED, STREAM_ORDERED, MANAGED, MAPPED, PINNED, PINNED};
    // The first two are what work falls back on.
    buffer.kind = &buffer < all_ + 2 || dice_.one_in(2) ? DEVICE : RARE[dice_.below(6)];
    buffer.count = dice_.size();
    if (&buffer == all_) buffer.count += (3 << 20) / sizeof(Word);  // some pages are then seldom written
    if (buffer.kind == MANAGED || buffer.kind == MAPPED) buffer.count = 1 + buffer.count / 8;
    size_t bytes = buffer.count * sizeof(Word);
    int stream = streams_.any();
    streams_.claim(buffer.use, stream);
    cudaStream_t handle = streams_[stream];

    if (buffer.kind == DEVICE) CHECK(cudaMalloc(&buffer.words, bytes));
    if (buffer.kind == STREAM_ORDERED) CHECK(cudaMallocAsync(&buffer.words, bytes, handle));
    if (buffer.kind == MANAGED) CHECK(cudaMallocManaged(&buffer.words, bytes));
    if (buffer.kind == MAPPED) CHECK(cudaHostAlloc(&buffer.words, bytes, cudaHostAllocMapped));
    if (buffer.kind == PINNED) CHECK(cudaMallocHost(&buffer.words, bytes));

    if (buffer.host_reaches())
      memset(buffer.words, 0, bytes);
    else
      CHECK(cudaMemsetAsync(buffer.words, 0, bytes, handle));
    if (!buffer.kernels_reach()) return;
    if (dice_.one_in(2))
      store_pointer<<<1, 1, 0, handle>>>(buffer.pointer, buffer.words);
    else
      CHECK(cudaMemcpyAsync(buffer.pointer, &buffer.words, sizeof(Word *), cudaMemcpyHostToDevice, handle));
  }

  void release(Buffer &buffer) {
    if (buffer.kind == STREAM_ORDERED) {
      int stream = streams_.any();
      streams_.claim(buffer.use, stream);
      CHECK(cudaFreeAsync(buffer.words, streams_[stream]));
    } else {
      streams_.settle(buffer.use);
      CHECK(buffer.is_pinned() ? cudaFreeHost(buffer.words) : cudaFree(buffer.words));
    }
  }

 private:
  Dice &dice_;
  Streams &streams_;
  Buffer all_[COUNT];
};
