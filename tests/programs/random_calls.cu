// random_calls SEED STEPS...: a thread for each STEPS makes that many random calls, and prints a checksum of
// all that it has read. That depends on the seed and the steps alone. A thread whose STEPS is `-` goes on
// until the program has passed its checkpoint.
#include <atomic>
#include <cstring>
#include <thread>

#include "random_calls/player.h"

static std::atomic<int> threads_under_way;
static std::atomic<bool> stopping;

struct Result {
  Word steps, checksum;
};

static void play(Word seed, int thread, const char *steps, Result *result) {
  Player player(seed, thread);
  bool endless = !strcmp(steps, "-");
  threads_under_way++;
  for (result->steps = 0; endless ? !stopping : result->steps < strtoull(steps, nullptr, 10);) {
    player.step();
    // Leaves the processor to the move, and keeps the undisturbed run short.
    Word roll = scramble(seed + thread + ++result->steps * MAX_THREADS);
    if (endless && roll % 4 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(roll / 4 % 64));
  }
  result->checksum = player.finish();
}

int main(int argc, char **argv) {
  int count = argc - 2;
  EXPECT(count > 0 && count <= MAX_THREADS);
  std::vector<Result> results(count);
  std::vector<std::thread> threads;
  for (int n = 0; n < count; n++)
    threads.emplace_back(play, strtoull(argv[1], nullptr, 10), n, argv[2 + n], &results[n]);
  while (threads_under_way < count) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  checkpoint();
  stopping = true;
  for (auto &thread : threads) thread.join();
  for (auto &result : results) printf("%llu %016llx\n", result.steps, result.checksum);
}
