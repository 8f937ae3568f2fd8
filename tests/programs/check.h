// Shared by the test programs. Each checks its own results, and exits with 1 at the first wrong one.
#pragma once
#include <cstdio>
#include <cstdlib>

#define EXPECT(condition)                                             \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "line %d: not so: %s\n", __LINE__, #condition); \
      exit(1);                                                        \
    }                                                                 \
  } while (0)

#define EXPECT_STATUS(call, wanted)                                                              \
  do {                                                                                           \
    int status_ = (call);                                                                        \
    if (status_ != (int)(wanted)) {                                                              \
      fprintf(stderr, "line %d: %s gave %d, not %d\n", __LINE__, #call, status_, (int)(wanted)); \
      exit(1);                                                                                   \
    }                                                                                            \
  } while (0)

#define CHECK(call) EXPECT_STATUS(call, 0)

// Where a test may move the program, or do it some harm. It goes on at a line of input, or at its end.
inline void checkpoint() {
  puts("checkpoint");
  fflush(stdout);
  for (int character = 0; character != '\n' && character != EOF;) character = getchar();
}
