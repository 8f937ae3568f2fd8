// What records say of launches.
#pragma once
#include <stdbool.h>

#include "cuda_abi.h"

// The keys of cuLaunchKernel's last argument.
#define EXTRA_BUFFER_POINTER ((void *)1)
#define EXTRA_BUFFER_SIZE ((void *)2)

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
} LaunchShape;
