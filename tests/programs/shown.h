// For programs whose output is compared with a native run's.
#pragma once
#include <cstdio>

// Prints a call with the status that it gives.
#define SHOW(...) printf("%s: %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
