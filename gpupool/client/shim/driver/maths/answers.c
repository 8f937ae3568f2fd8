#include "answers.h"

#include <pthread.h>
#include <stdlib.h>

#include "digests.h"

// With one place for each question, two that a program asks in turn could keep each other out for ever.
#define SETS 8192
#define WAYS 8
#define LARGEST_ANSWER 1024

typedef struct {
  Digest question;
  void *answer;
} Memory;

static Memory memories[SETS][WAYS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Its place, or else an empty one, or else any.
static Memory *place_of(Digest question) {
  static unsigned turn;
  Memory *set = memories[question.halves[0] % SETS];
  for (Memory *memory = set; memory < set + WAYS; memory++)
    if (digests_equal(memory->question, question) || digests_equal(memory->question, (Digest){0}))
      return memory;
  return &set[turn++ % WAYS];
}

void answers_remember(Digest question, const void *answer, size_t size) {
  void *kept = NULL;
  if (size && (size > LARGEST_ANSWER || !(kept = malloc(size)))) return;
  if (size) memcpy(kept, answer, size);
  digest_add(&question, size);
  pthread_mutex_lock(&lock);
  Memory *memory = place_of(question);
  free(memory->answer);
  *memory = (Memory){question, kept};
  pthread_mutex_unlock(&lock);
}

bool answers_recall(Digest question, void *answer, size_t size) {
  digest_add(&question, size);
  pthread_mutex_lock(&lock);
  const Memory *memory = place_of(question);
  bool is_known = digests_equal(memory->question, question);
  if (is_known && size) memcpy(answer, memory->answer, size);
  pthread_mutex_unlock(&lock);
  return is_known;
}
