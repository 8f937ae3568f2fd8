#include "process.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "driver.h"

Options options = {NULL, -1, -1, -1, -1, -1, -1, -1, -1, 0, 0};

void fatal(const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "gpupool-executor: %s\n", text);
  send(options.lifeline, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL);
  _exit(1);
}

void *allocate(unsigned long size) {
  void *memory = calloc(1, size ? size : 1);
  if (!memory) fatal("its executor ran out of host memory");
  return memory;
}

void *copy_of(const void *bytes, size_t size) { return memcpy(allocate(size), bytes, size); }

void *grown(void *array, size_t count, size_t item_size) {
  if (!(array = reallocarray(array, count + 1, item_size))) fatal("its executor ran out of host memory");
  return array;
}

typedef struct {
  void (*work)(void *);
  void *argument;
} Job;

static void *run_job(void *argument) {
  Job job = *(Job *)argument;
  free(argument);
  driver.cuCtxSetCurrent(gpu.context);
  job.work(job.argument);
  return NULL;
}

bool start_thread(void (*work)(void *), void *argument) {
  Job *job = allocate(sizeof *job);
  *job = (Job){work, argument};
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_job, job) == 0) return pthread_detach(thread) == 0;
  free(job);
  return false;
}
