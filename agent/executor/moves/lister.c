#include "lister.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "departure.h"

static pid_t lister;
static FILE *questions, *answers;

static CUresult start(void) {
  char *command[] = {getenv("GPUPOOL_PYTHON"), "-P", "-m", "gpupool.images.variables", NULL};
  int input[2] = {-1, -1}, output[2] = {-1, -1};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  bool started = command[0] && !pipe2(input, O_CLOEXEC) && !pipe2(output, O_CLOEXEC) &&
                 !posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO) &&
                 !posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO) &&
                 !posix_spawn(&lister, command[0], &actions, NULL, command, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(input[0]);
  close(output[1]);
  questions = fdopen(input[1], "w");
  answers = fdopen(output[0], "r");
  if (started && questions && answers) return CUDA_SUCCESS;
  return refuse("its executor could not start Python, to read its modules");
}

void lister_stop(void) {
  if (lister > 0 && !kill(lister, SIGKILL)) waitpid(lister, NULL, 0);
  if (questions) fclose(questions);
  if (answers) fclose(answers);
  lister = 0, questions = answers = NULL;
}

CUresult lister_read(const void *image, uint64_t size, CUresult (*take_line)(char *line, void *argument),
                     void *argument) {
  static char *line;
  static size_t capacity;
  if (!lister) TRY(start());
  fwrite(&size, sizeof size, 1, questions);
  fwrite(image, 1, size, questions);
  fflush(questions);
  for (ssize_t length; (length = getline(&line, &capacity, answers)) != 1;) {
    if (length < 1) return refuse("the helper that reads its modules ended early");
    line[length - 1] = 0;
    TRY(take_line(line, argument));
  }
  return CUDA_SUCCESS;
}
