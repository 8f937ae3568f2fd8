// cuRAND's constant tables, for Sobol' generators in the program's own kernels. They lie in host memory and
// need no GPU, so the program's own copy of the library gives them.
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "origins.h"
#include "private.h"
#include "stand_in.h"

static void *own_copy;

static void load_own_copy(void) {
  char name[sizeof THE_FILE_ITSELF + PATH_MAX];
  snprintf(name, sizeof name, THE_FILE_ITSELF "%s", stand_in.origin);
  own_copy = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
}

// A program that names this stand-in by its path has that for its own copy.
static int get(const char *call, void *stand_ins, void **table, int set) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static atomic_bool has_complained;
  pthread_once(&once, load_own_copy);
  int (*real)(void **, int) = own_copy ? dlsym(own_copy, call) : NULL;
  if (real && real != stand_ins) return real(table, set);
  if (!atomic_exchange(&has_complained, true))
    gpupool_complain("%s needs cuRAND on the program's machine too. Put it in LD_LIBRARY_PATH there.", call);
  return statuses.missing;
}

#define TABLES(bits)                                                      \
  EXPORTED int curandGetDirectionVectors##bits(void **vectors, int set) { \
    return get(__func__, curandGetDirectionVectors##bits, vectors, set);  \
  }                                                                       \
  EXPORTED int curandGetScrambleConstants##bits(void **constants) {       \
    return get(__func__, curandGetScrambleConstants##bits, constants, 0); \
  }

TABLES(32)
TABLES(64)
