// Prints what the functions of gpupool/native/old_glibc do.
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_NS = 20000000, SECOND_NS = 1000000000 };

static int constructions;
static void *tree;
static struct timespec deadline;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

__attribute__((constructor)) static void construct(void) { constructions++; }

__attribute__((destructor)) static void destruct(void) { puts("destructed"); }

static void print(const void *node, VISIT visit, void *before) {
  if (visit == postorder || visit == leaf) printf(" %s%s", (char *)before, *(char **)node);
}

static void print_pairs(const void *node, VISIT visit, void *between) {
  if (visit != postorder && visit != leaf) return;
  twalk_r(tree, print, *(char **)node);
  fputs(between, stdout);
}

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * SECOND_NS + time.tv_nsec;
}

static struct timespec *soon(void) {
  long end = now() + PATIENCE_NS;
  deadline = (struct timespec){end / SECOND_NS, end % SECOND_NS};
  return &deadline;
}

static void report(const char *what, int status) {
  const char *when = now() >= deadline.tv_sec * SECOND_NS + deadline.tv_nsec ? "after" : "before";
  printf("%s: %s %s the deadline\n", what, status == ETIMEDOUT ? "gave up" : strerror(status), when);
}

static void *wait_for_lock(void *unused) { return pthread_rwlock_rdlock(&lock), unused; }

int main(int count, char **arguments) {
  printf("glibc %s\nconstructed %d\npairs:", gnu_get_libc_version(), constructions);
  tsearch("b", &tree, (__compar_fn_t)strcmp), tsearch("a", &tree, (__compar_fn_t)strcmp);
  twalk_r(tree, print_pairs, ";");

  struct stat opened, followed, link, missing;
  fstat(open(arguments[count - 1], O_RDONLY), &opened);
  stat(arguments[count - 1], &followed);
  lstat(arguments[count - 1], &link);
  printf("\nsizes %ld %ld, link %d, ", opened.st_size, followed.st_size, S_ISLNK(link.st_mode));
  printf("missing %d\n", stat("", &missing) == -1 && errno == ENOENT);

  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  report("condition", pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, soon()));

  pthread_t thread;
  pthread_rwlock_wrlock(&lock);
  pthread_create(&thread, NULL, wait_for_lock, NULL);
  report("join", pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, soon()));
  pthread_rwlock_unlock(&lock);
  pthread_join(thread, NULL);
  report("lock", pthread_rwlock_clockwrlock(&lock, CLOCK_MONOTONIC, soon()));
}
