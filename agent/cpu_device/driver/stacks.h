// Switches between stacks. swapcontext would do, but it makes a system call each time.
#pragma once

// Saves the caller's place in `from`, and calls `run(argument)` on the stack that ends at `top`.
// `run` must not return.
void stack_start(void **from, void *top, void (*run)(void *), void *argument);
// Saves the caller's place in `from`, and goes on at a place saved before.
void stack_switch(void **from, void *to);
