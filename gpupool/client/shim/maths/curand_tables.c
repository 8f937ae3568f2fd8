// cuRAND's constant tables, for Sobol' generators in the program's own kernels. They lie in host memory and
// need no GPU, so the program's own copy of the library gives them.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "stand_in.h"

static void *own_copy;

// Under its own name the loader would give this stand-in. The descriptor stays open to keep the name taken.
static void load_own_copy(void) {
  char name[32];
  snprintf(name, sizeof name, "/proc/self/fd/%d", open(stand_in.origin, O_PATH | O_CLOEXEC));
  own_copy = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
}

static int get(const char *call, atomic_bool *named, void **table, int set) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load_own_copy);
  int (*real)(void **, int) = own_copy ? dlsym(own_copy, call) : NULL;
  return real ? real(table, set) : refuse_call(call, named);
}

#define TABLES(bits)                                                      \
  EXPORTED int curandGetDirectionVectors##bits(void **vectors, int set) { \
    static atomic_bool named;                                             \
    return get(__func__, &named, vectors, set);                           \
  }                                                                       \
  EXPORTED int curandGetScrambleConstants##bits(void **constants) {       \
    static atomic_bool named;                                             \
    return get(__func__, &named, constants, 0);                           \
  }

TABLES(32)
TABLES(64)
