#include "translator.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "digests.h"

static const struct {
  const char *prefix;
  CUresult status;
} answers[] = {
    {"file ", CUDA_SUCCESS},
    {"invalid-ptx ", CUDA_ERROR_INVALID_PTX},
    {"invalid-image ", CUDA_ERROR_INVALID_IMAGE},
    {"no-ptx ", CUDA_ERROR_NO_BINARY_FOR_GPU},
    {"undefined ", CUDA_ERROR_UNKNOWN},
    {"duplicate ", CUDA_ERROR_UNKNOWN},
    {"unsupported ", CUDA_ERROR_NOT_SUPPORTED},
    {"no-compiler ", CUDA_ERROR_JIT_COMPILER_NOT_FOUND},
    {"failed ", CUDA_ERROR_OPERATING_SYSTEM},
};

// Files in memory, unlike pipes, cannot block either side or raise SIGPIPE.
static FILE *open_scratch(void) {
  int descriptor = memfd_create("gpupool-translator", MFD_CLOEXEC);
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
  if (descriptor >= 0 && !file) close(descriptor);
  return file;
}

// Returns an errno value.
static int run(const char *python, const char *kernel, FILE *input, FILE *output) {
  // -P keeps the working folder off Python's path.
  const char *command[] = {python, "-P", "-m", "gpupool_ptx", kernel, NULL};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, fileno(input), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, fileno(output), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, fileno(output), STDERR_FILENO);
  pid_t child;
  int error = posix_spawnp(&child, python, &files, NULL, (char **)command, environ);
  posix_spawn_file_actions_destroy(&files);
  while (!error && waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
  return error;
}

static CUresult interpret(const char *line, char path[PATH_MAX]) {
  for (size_t index = 0; index < sizeof answers / sizeof *answers; index++) {
    size_t length = strlen(answers[index].prefix);
    if (strncmp(line, answers[index].prefix, length) != 0) continue;
    snprintf(path, PATH_MAX, "%s", line + length);
    return answers[index].status;
  }
  snprintf(path, PATH_MAX, "the CPU device's translator stopped without an answer (%s).", line);
  return CUDA_ERROR_UNKNOWN;
}

// The answer is the last line. If Python failed, that line says why.
static CUresult read_answer(FILE *output, char path[PATH_MAX]) {
  char *line = NULL, *last = NULL;
  rewind(output);
  for (size_t capacity = 0; getline(&line, &capacity, output) > 0; line = NULL, capacity = 0) {
    free(last);
    last = line;
    last[strcspn(last, "\n")] = 0;
  }
  CUresult status = interpret(last ? last : "no output", path);
  free(line);
  free(last);
  return status;
}

static CUresult ask_python(const void *image, size_t size, const char *kernel, char path[PATH_MAX]) {
  const char *python = getenv("GPUPOOL_PYTHON");
  if (!python) python = "python3";
  FILE *input = open_scratch(), *output = open_scratch();
  bool prepared = input && output && fwrite(image, 1, size, input) == size && fseek(input, 0, SEEK_SET) == 0;
  int error = prepared ? run(python, kernel, input, output) : errno;
  if (error)
    snprintf(path, PATH_MAX, "the CPU device cannot start %s (%s). Check GPUPOOL_PYTHON.", python,
             strerror(error));
  CUresult status = error ? CUDA_ERROR_OPERATING_SYSTEM : read_answer(output, path);
  if (input) fclose(input);
  if (output) fclose(output);
  return status;
}

// Starting Python costs more than most kernels do. So where the agent says which translator this is, a link
// in the cache remembers each answer.
static bool name_shortcut(const void *image, size_t size, const char *kernel, char shortcut[PATH_MAX]) {
  const char *folder = getenv("GPUPOOL_CPU_CACHE"), *translator = getenv("GPUPOOL_CPU_TRANSLATOR");
  if (!folder || !translator) return false;
  Digest digest = digest_of(image, size);
  digest_add_bytes(&digest, translator, strlen(translator));
  if (kernel) digest_add_bytes(&digest, kernel, strlen(kernel));
  return snprintf(shortcut, PATH_MAX, "%s/%016lx%016lx.link", folder, digest.halves[0], digest.halves[1]) <
         PATH_MAX;
}

CUresult translate_quietly(const void *image, size_t size, const char *kernel, char path[PATH_MAX]) {
  char shortcut[PATH_MAX];
  bool has_name = name_shortcut(image, size, kernel, shortcut);
  if (has_name && realpath(shortcut, path)) return CUDA_SUCCESS;
  TRY(ask_python(image, size, kernel, path));
  if (has_name && symlink(path, shortcut)) errno = 0;  // another executor has made it, or the next may
  return CUDA_SUCCESS;
}

CUresult translate(const void *image, size_t size, const char *kernel, char path[PATH_MAX]) {
  CUresult status = translate_quietly(image, size, kernel, path);
  if (status != CUDA_SUCCESS) report("%s", path);
  return status;
}
