#include "module_cache.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "digests.h"
#include "dispatch.h"
#include "process.h"
#include "senders.h"

static bool path_of(Digest digest, char *path) {
  const char *folder = getenv("GPUPOOL_MODULE_CACHE");
  return folder &&
         snprintf(path, PATH_MAX, "%s/%016lx%016lx", folder, digest.halves[0], digest.halves[1]) < PATH_MAX;
}

// Only what the program itself has sent over a link: a move's pause is no time to write files.
void module_cache_keep(const void *image, size_t size) {
  char path[PATH_MAX], draft[PATH_MAX];
  bool is_worth_it = size >= SMALLEST_CACHED_IMAGE && options.arena < 0 &&
                     this_request->connection->has_deputies &&
                     this_request->record->call == CALL_gpLoadModule;
  if (!is_worth_it || !path_of(digest_of(image, size), path)) return;
  snprintf(draft, sizeof draft, "%s/.XXXXXX", getenv("GPUPOOL_MODULE_CACHE"));
  int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0) return;
  bool is_whole = write(file, image, size) == (ssize_t)size;
  if (close(file) || !is_whole || rename(draft, path)) unlink(draft);
}

// As the record that would have brought it. Null if it is missing or damaged.
static Record *read_image(Digest digest, Arguments_gpLoadModule *arguments) {
  char path[PATH_MAX];
  struct stat facts;
  Record *record = NULL;
  int file = path_of(digest, path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (file < 0) return NULL;
  if (!fstat(file, &facts) && (arguments->size = facts.st_size) <= MAX_RECORD_SIZE - sizeof *arguments) {
    record = allocate(sizeof *record + sizeof *arguments + arguments->size);
    *record = (Record){sizeof *arguments + arguments->size, .call = CALL_gpLoadModule};
    char *image = mempcpy(record + 1, arguments, sizeof *arguments);
    if (read(file, image, arguments->size) == facts.st_size &&
        digests_equal(digest_of(image, arguments->size), digest))
      futimens(file, NULL);
    else
      free(record), record = NULL;
  }
  close(file);
  return record;
}

CUresult serve_gpLoadCachedModule(ObjectId module, JitOptions jit, Digest digest) {
  Request request = {.record = read_image(digest, &(Arguments_gpLoadModule){.module = module, .jit = jit})};
  if (!request.record) return CUDA_ERROR_FILE_NOT_FOUND;
  CUresult result = handlers[CALL_gpLoadModule].run(&request);
  free(request.record);
  return result;
}
