// A kernel's printf and assert. Both write through libc's FILE pointers, which the executor replaces.
#pragma once

#include "contract.h"

// Returns the number of arguments that it used, as CUDA's printf does.
int32_t print_formatted(Thread *thread, uint64_t format, uint64_t arguments);
void print_failed_assertion(Thread *thread, uint64_t text, uint64_t file, uint32_t line, uint64_t function)
    __attribute__((noreturn));
