// What records say of arrays and textures.
#pragma once
#include <stdbool.h>

#include "cuda_abi.h"
