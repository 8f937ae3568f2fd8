#include "queue.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum { QUEUE_DEPTH = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, progressed = PTHREAD_COND_INITIALIZER;
static struct {
  Job *run;
  void *argument;
} jobs[QUEUE_DEPTH];
static _Atomic Ticket submitted, completed;
static Ticket earliest_awaited = UINT64_MAX;

static void *run_jobs(void *unused) {
  (void)unused;
  pthread_mutex_lock(&lock);
  for (;;) {
    while (completed == submitted) pthread_cond_wait(&has_work, &lock);
    size_t slot = (completed + 1) % QUEUE_DEPTH;
    pthread_mutex_unlock(&lock);
    jobs[slot].run(jobs[slot].argument);
    pthread_mutex_lock(&lock);
    if (++completed >= earliest_awaited) {
      earliest_awaited = UINT64_MAX;
      pthread_cond_broadcast(&progressed);
    }
  }
  return NULL;
}

bool start_thread(void *(*run)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!error) pthread_detach(thread);
  errno = error;
  return !error;
}

bool queue_start(void) { return start_thread(run_jobs, NULL); }

static void wait_locked(Ticket ticket) {
  while (completed < ticket) {
    if (ticket < earliest_awaited) earliest_awaited = ticket;
    pthread_cond_wait(&progressed, &lock);
  }
}

Ticket queue_submit(Job *job, void *argument) {
  pthread_mutex_lock(&lock);
  while (submitted - completed == QUEUE_DEPTH) wait_locked(completed + 1);
  Ticket ticket = ++submitted;
  jobs[ticket % QUEUE_DEPTH].run = job;
  jobs[ticket % QUEUE_DEPTH].argument = argument;
  pthread_mutex_unlock(&lock);
  pthread_cond_signal(&has_work);
  return ticket;
}

Ticket queue_last(void) { return submitted; }

bool queue_reached(Ticket ticket) { return completed >= ticket; }

void queue_wait(Ticket ticket) {
  pthread_mutex_lock(&lock);
  wait_locked(ticket);
  pthread_mutex_unlock(&lock);
}

void queue_call(Job *job, void *argument) { queue_wait(queue_submit(job, argument)); }
