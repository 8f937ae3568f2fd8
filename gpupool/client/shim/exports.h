// For the generated lists of a library's symbols. It declares no CUDA types, so any stub fits any call.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "entry_point.h"

#define EXPORTED __attribute__((visibility("default")))

// Each library has its own, which fails the way that its other calls do.
int refuse_call(const char *call, atomic_bool *named);

#define REFUSAL(function, call)        \
  int function(void) {                 \
    static atomic_bool named;          \
    return refuse_call(#call, &named); \
  }

#define SERVED(name) int name(void);
#define UNSERVED(name) EXPORTED REFUSAL(name, name)

// Exports a function that is another library's, whatever its arguments.
#define JUMP(name, table, index)                                                        \
  __asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": mov " #table \
          "@GOTPCREL(%rip), %r11; jmp *8*" #index "(%r11)");
