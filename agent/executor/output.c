#include "output.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"
#include "records.h"

// Past this, text is dropped until the program next waits, much as a GPU's own buffer drops it.
#define MAX_GATHERED (64 << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *notes;  // laid out as in the replies pipe
static _Atomic size_t gathered;
static size_t capacity, last_note;

static void append(int descriptor, const char *text, size_t size) {
  if (gathered + sizeof(Reply) + size > capacity) {
    capacity = 2 * (gathered + sizeof(Reply) + size);
    if (!(notes = realloc(notes, capacity))) fatal("its executor ran out of host memory");
  }
  Reply note = {0};
  if (gathered) memcpy(&note, notes + last_note, sizeof note);
  if ((int)note.result != descriptor || note.size + size > MAX_NOTE_SIZE) {
    note = (Reply){.result = descriptor};
    last_note = gathered;
    gathered += sizeof note;
  }
  note.size += size;
  memcpy(notes + last_note, &note, sizeof note);
  memcpy(notes + gathered, text, size);
  gathered += size;
}

static ssize_t gather(void *descriptor, const char *text, size_t size) {
  pthread_mutex_lock(&lock);
  for (size_t done = 0; done < size && gathered < MAX_GATHERED; done += MAX_NOTE_SIZE)
    append((intptr_t)descriptor, text + done, size - done < MAX_NOTE_SIZE ? size - done : MAX_NOTE_SIZE);
  pthread_mutex_unlock(&lock);
  return size;
}

static FILE *gathering_stream(intptr_t descriptor) {
  FILE *stream = fopencookie((void *)descriptor, "w", (cookie_io_functions_t){.write = gather});
  if (!stream) fatal("its executor ran out of host memory");
  setvbuf(stream, NULL, _IONBF, 0);
  return stream;
}

void output_capture(void) {
  stdout = gathering_stream(STDOUT_FILENO);
  stderr = gathering_stream(STDERR_FILENO);
}

void output_deliver(Pipe *replies) {
  if (!gathered) return;
  pthread_mutex_lock(&lock);
  pipe_write(replies, notes, gathered);
  gathered = 0;
  pthread_mutex_unlock(&lock);
}
