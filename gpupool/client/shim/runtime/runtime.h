// The runtime API, on top of the driver API. The two give an error the same number.
#pragma once
#include "cudart_abi.h"
#include "private.h"
#include "records.h"

// Keeps an error as this thread's last one, and returns it.
cudaError_t report(int error);
// Makes sure that this thread has a context: the one it has, or its device's primary one.
CUresult bind_context(void);

#define REQUIRE(call)                  \
  do {                                 \
    int error_ = (call);               \
    if (error_) return report(error_); \
  } while (0)

// The whole body of a call that needs a context.
#define IN_CONTEXT(call)   \
  REQUIRE(bind_context()); \
  return report(call)
