// All that a translated kernel includes. It uses builtins in place of libc's headers, to compile quickly.
#pragma once

#include "access.h"
#include "floating.h"
#include "half.h"
#include "integer.h"
#include "system_calls.h"
#include "warp.h"

#define EXPORTED __attribute__((visibility("default")))
