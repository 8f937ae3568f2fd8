// One thread of the program: takes random steps, and folds all that it reads into its checksum.
#pragma once
#include <mutex>

#include "graphs.h"

class Player {
 public:
  Player(Word seed, int thread)
      : row_(thread), dice_{scramble(scramble(seed) + thread)}, streams_(dice_), buffers_(dice_, streams_) {}

  void step() {
    int roll = dice_.below(100);
    auto in = [&roll](int percent) { return (roll -= percent) < 0; };
    if (in(30)) return queue_work();
    if (in(10)) return upload(buffers_.part_of(buffers_.any()));
    if (in(10)) return download(buffers_.part_of(buffers_.any()));
    if (in(4)) return replace(buffers_.any());
    if (in(5)) return touch_on_the_host();
    if (in(4)) return queue_host_function();
    if (in(6)) return add_to_tallies();
    if (in(3)) return exchange_tallies();
    if (in(12)) return launch_graph();
    if (in(2)) return any_graph().destroy();
    if (in(7)) return streams_.record_event();
    if (in(3)) return streams_.replace_event();
    if (in(3)) return streams_.replace_stream();
    std::unique_lock lock(capturing);
    CHECK(cudaDeviceSynchronize());
  }

  Word finish() {
    for (Buffer &buffer : buffers_) download({&buffer, 0, buffer.count});
    exchange_tallies();
    CHECK(cudaGetLastError());
    return checksum_;
  }

 private:
  Graph &any_graph() { return graphs_[dice_.below(std::size(graphs_))]; }

  cudaStream_t stream_for(Use &use) {
    int stream = streams_.any();
    streams_.claim(use, stream);
    return streams_[stream];
  }

  void fold(const Word *words, size_t count) {
    Word sum = 0;
    for (size_t i = 0; i < count; i++) sum += scramble(words[i] + i);
    checksum_ = scramble(checksum_ + sum);
  }

  void queue_work() {
    Work work = Work::choose(dice_, buffers_);
    int stream = streams_.any();
    work.claim(streams_, stream);
    work.put_in(streams_[stream]);
  }

  void copy(void *to, const void *from, const Span &span) {
    if (span.buffer->is_pinned()) streams_.settle(span.buffer->use);  // both sides are the host's
    if (dice_.one_in(3)) {
      streams_.claim(span.buffer->use, Streams::DEFAULT);
      CHECK(cudaMemcpy(to, from, span.bytes(), cudaMemcpyDefault));
    } else {
      CHECK(cudaMemcpyAsync(to, from, span.bytes(), cudaMemcpyDefault, stream_for(span.buffer->use)));
    }
  }

  void upload(Span span) {
    std::vector<Word> pageable(span.count);
    Word value = dice_.word();
    for (Word &word : pageable) word = value += 0x10001;
    copy(span.words(), pageable.data(), span);
    // Only on its way to the device is pageable memory sure to have been read by now.
    if (span.buffer->host_reaches()) streams_.settle(span.buffer->use);
  }

  void download(Span span) {
    std::vector<Word> pageable(span.count);
    copy(pageable.data(), span.words(), span);
    streams_.settle(span.buffer->use);
    fold(pageable.data(), span.count);
  }

  void replace(Buffer &buffer) {
    // Damage must not be freed unseen.
    if (buffer.kernels_reach() && dice_.one_in(2))
      add_to_tallies({&buffer, 0, buffer.count});
    else
      download({&buffer, 0, buffer.count});
    for (Graph &graph : graphs_)
      if (graph.uses(buffer)) graph.destroy();
    buffers_.release(buffer);
    buffers_.allocate(buffer);
  }

  static void stir_on_the_host(const Span &span) {
    for (size_t i = 0; i < span.count; i++) span.words()[i] = span.words()[i] * 5 + i;
  }

  void touch_on_the_host() {
    Buffer *buffer = buffers_.any_that(&Buffer::host_reaches);
    if (!buffer) return;
    Span span = buffers_.part_of(*buffer);
    streams_.settle(buffer->use);
    fold(span.words(), span.count);
    stir_on_the_host(span);
  }

  void queue_host_function() {
    Buffer *buffer = buffers_.any_that(&Buffer::is_pinned);
    if (!buffer) return;
    Span *span = new Span(buffers_.part_of(*buffer));
    auto run = [](void *span) {
      stir_on_the_host(*static_cast<Span *>(span));
      delete static_cast<Span *>(span);
    };
    CHECK(cudaLaunchHostFunc(stream_for(buffer->use), run, span));
  }

  void add_to_tallies() { add_to_tallies(buffers_.part_of(*buffers_.any_that(&Buffer::kernels_reach))); }

  void add_to_tallies(Span span) {
    int stream = streams_.any();
    streams_.claim(span.buffer->use, stream);
    streams_.claim(tallies_use_, stream);
    tally<<<BLOCKS, BLOCK_SIZE, 0, streams_[stream]>>>(row_, span.words(), span.count);
  }

  void exchange_tallies() {
    Word row[TALLIES];
    size_t offset = row_ * sizeof row;
    CHECK(cudaMemcpyFromSymbolAsync(row, tallies, sizeof row, offset, cudaMemcpyDeviceToHost,
                                    stream_for(tallies_use_)));
    streams_.settle(tallies_use_);
    fold(row, TALLIES);
    offset += dice_.below(TALLIES) * sizeof(Word);
    CHECK(cudaMemcpyToSymbolAsync(tallies, &checksum_, sizeof(Word), offset, cudaMemcpyHostToDevice,
                                  stream_for(tallies_use_)));
  }

  void launch_graph() {
    Graph &graph = any_graph();
    if (!graph.exists()) graph.create(dice_, streams_, buffers_);
    graph.launch(streams_, 1 + dice_.below(3));
  }

  int row_;
  Dice dice_;
  Streams streams_;
  Buffers buffers_;
  Graph graphs_[3];
  Use tallies_use_;
  Word checksum_ = 0;
};
