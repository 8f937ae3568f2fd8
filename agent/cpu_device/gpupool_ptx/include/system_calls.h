// The functions that PTX expects of the driver. They are called like any translated function.
#pragma once

#include "contract.h"
#include "types.h"

#define SYSTEM_CALL(name, ...) \
  static inline void system_##name(Thread *thread, u64 top, u64 site, __VA_ARGS__)

SYSTEM_CALL(vprintf, u8 *result, u8 *format, u8 *arguments) {
  *(s32 *)result = thread->services->print(thread, *(u64 *)format, *(u64 *)arguments);
}

SYSTEM_CALL(assertfail, u8 *text, u8 *file, u8 *line, u8 *function, u8 *character_size) {
  thread->services->fail_assertion(thread, *(u64 *)text, *(u64 *)file, *(u32 *)line, *(u64 *)function);
}

SYSTEM_CALL(malloc, u8 *result, u8 *size) { *(u64 *)result = thread->services->allocate(*(u64 *)size); }

SYSTEM_CALL(free, u8 *address) { thread->services->release(thread, *(u64 *)address); }
