#include "links.h"

#include <dlfcn.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../audit.h"

#define WRAPPER_FAILURE 125
#define NOT_SUPPORTED 801

static int not_supported(void) { return NOT_SUPPORTED; }

__attribute__((used)) static void *resolve(Link *link) {
  // An audit library lives in a namespace of its own, and its searches are not audited.
  void *shim =
      dlmopen(LM_ID_BASE, shim_path(link->major == 12 ? "libcudart.so.12" : "libcudart.so.13"), RTLD_NOW);
  if (!shim) {
    dprintf(STDERR_FILENO, "gpupool: cannot load the shim (%s). Install gpupool again.\n", dlerror());
    _exit(WRAPPER_FAILURE);
  }
  void *function = dlsym(shim, link->name);
  if (function) return link->target = function;
  int (*refuse)(const char *, atomic_bool *) = dlsym(shim, "gpupool_refuse_runtime_call");
  refuse(link->name, &link->named);
  return not_supported;
}

// Keeps the argument registers. No call of the runtime takes a floating-point argument.
void first_call(void) __attribute__((visibility("hidden")));
__asm__(
    ".pushsection .text\n"
    "first_call:\n"
    "  push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %rax\n"
    "  mov %r11, %rdi\n"
    "  call resolve\n"
    "  mov %rax, %r11\n"
    "  pop %rax; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi\n"
    "  jmp *%r11\n"
    ".popsection");

static int compare(const void *first, const void *second) {
  const Link *one = first, *other = second;
  return one->major - other->major ?: strcmp(one->name, other->name);
}

// The loader's lock is held.
Link *link_to(int major, const char *name) {
  static void *links;
  Link *link = calloc(1, sizeof *link + strlen(name) + 1);
  if (!link) return NULL;
  link->target = first_call;
  link->major = major;
  strcpy(link->name, name);
  Link **kept = tsearch(link, &links, compare);
  if (!kept || *kept != link) free(link);
  return kept ? *kept : NULL;
}
