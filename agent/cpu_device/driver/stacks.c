#include "stacks.h"

#ifndef __x86_64__
#error "the CPU device runs on x86-64 only"
#endif

#define FUNCTION(name) ".globl " #name "\n.hidden " #name "\n.type " #name ", @function\n" #name ":\n"
// The registers that the System V ABI has a callee preserve.
#define SAVE_PLACE "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi)\n"
#define RESUME "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"

__asm__(".pushsection .text\n"                                                                //
        FUNCTION(stack_start) SAVE_PLACE "mov %rsi, %rsp; mov %rcx, %rdi; call *%rdx; ud2\n"  //
        FUNCTION(stack_switch) SAVE_PLACE "mov %rsi, %rsp\n" RESUME                           //
                                          ".popsection");
