// Waits with a deadline on a chosen clock came with glibc 2.30 and 2.31. Before, there was only the wall
// clock, which may be set during a wait. So glibc's own are used wherever the running one has them.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

static __typeof__(pthread_cond_clockwait) *own_wait;
static __typeof__(pthread_rwlock_clockwrlock) *own_lock;
static __typeof__(pthread_clockjoin_np) *own_join;

// Not at first use, when a thread that waits at the gate may hold the loader's lock.
__attribute__((constructor)) static void find_glibcs_own(void) {
  own_wait = dlsym(RTLD_DEFAULT, "pthread_cond_clockwait");
  own_lock = dlsym(RTLD_DEFAULT, "pthread_rwlock_clockwrlock");
  own_join = dlsym(RTLD_DEFAULT, "pthread_clockjoin_np");
  if (!own_join) dlerror();  // or the program would find the error, and take it for its own
}

static int64_t nanoseconds(struct timespec time) { return time.tv_sec * 1000000000 + time.tv_nsec; }

static struct timespec by_wall_clock(clockid_t clock, const struct timespec *deadline) {
  struct timespec now, wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  int64_t end = nanoseconds(*deadline) - nanoseconds(now) + nanoseconds(wall);
  return (struct timespec){end / 1000000000, end % 1000000000};
}

// The condition must be on its default clock.
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline) {
  if (own_wait) return own_wait(condition, mutex, clock, deadline);
  struct timespec end = by_wall_clock(clock, deadline);
  return pthread_cond_timedwait(condition, mutex, &end);
}

int pthread_rwlock_clockwrlock(pthread_rwlock_t *lock, clockid_t clock, const struct timespec *deadline) {
  if (own_lock) return own_lock(lock, clock, deadline);
  struct timespec end = by_wall_clock(clock, deadline);
  return pthread_rwlock_timedwrlock(lock, &end);
}

int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock, const struct timespec *deadline) {
  if (own_join) return own_join(thread, result, clock, deadline);
  struct timespec end = by_wall_clock(clock, deadline);
  return pthread_timedjoin_np(thread, result, &end);
}
