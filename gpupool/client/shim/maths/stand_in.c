// What each stand-in has once. It is compiled with THIS_LIBRARY set to its number.
#include "stand_in.h"

#include <limits.h>

int gpupool_bind_context(void);
int gpupool_unserved(const char *what, atomic_bool *named);

// The audit library fills it in. It is linked as the file's entry point, which is how that finds it.
char origin[PATH_MAX];

const StandIn stand_in = {THIS_LIBRARY, &statuses, origin, gpupool_bind_context};

__attribute__((constructor)) static void announce(void) { gpupool_register_stand_in(&stand_in); }

int refuse_call(const char *call, atomic_bool *named) {
  gpupool_unserved(call, named);
  return statuses.unserved;
}

int64_t sum_of(const int *numbers, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; numbers && i < count; i++) sum += numbers[i];
  return sum;
}

int64_t data_size(int type) {
  enum { R_32F, R_64F, R_16F, R_8I, C_32F, C_64F, C_16F, R_32I = 10, R_16BF = 14, C_16BF };
  static const char sizes[] = {[R_32F] = 4,  [R_64F] = 8, [R_16F] = 2, [R_8I] = 1,   [C_32F] = 8,
                               [C_64F] = 16, [C_16F] = 4, [R_32I] = 4, [R_16BF] = 2, [C_16BF] = 4};
  return (size_t)type < sizeof sizes ? sizes[type] : 0;
}
