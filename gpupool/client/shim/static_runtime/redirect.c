#include "redirect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "links.h"
#include "object_file.h"
#include "runtime_symbols.h"

#define FUNCTION_ALIGNMENT 16
#define DRIVER_VERSION 13000
#define CALL_OPCODE 0xe8

typedef struct __attribute__((packed)) {
  uint8_t load[2];
  Link *link;
  uint8_t jump[3];
} Jump;

// Two calls depend on which release was linked, which the shim cannot know. These go before their jumps.
typedef struct __attribute__((packed)) {
  uint8_t skip_if_null[5], store[2];
  int32_t version;
  uint8_t succeed[3];
} VersionAnswer;

typedef struct __attribute__((packed)) {
  uint8_t make_room[6], load;
  int32_t version;
} VersionArgument;

typedef struct {
  ObjectFile file;
  uint8_t *base;
  int version, major;
  uint64_t start, end;  // of its entry points, from the base
} Runtime;

static const char *entry_name(const Runtime *runtime, const Elf64_Sym *symbol) {
  const char *name = function_name(&runtime->file, symbol);
  if (!name) return NULL;
  const char *rest = name + (strncmp(name, "__", 2) ? 0 : 2);
  // A dot marks a part that the compiler split off.
  return !strncmp(rest, "cuda", 4) && rest[4] >= 'A' && rest[4] <= 'Z' && !strchr(rest, '.') ? name : NULL;
}

static const Elf64_Sym *find_entry(const Runtime *runtime, const char *wanted) {
  for (size_t i = 0; i < runtime->file.symbol_count; i++) {
    const char *name = entry_name(runtime, &runtime->file.symbols[i]);
    if (name && !strcmp(name, wanted)) return &runtime->file.symbols[i];
  }
  return NULL;
}

// The version is written down only in code: a short function, called from cudaRuntimeGetVersion, stores it
// with `movl $VERSION, (%rdi)`. Zero if that is not found.
static int read_version(const Runtime *runtime, const Elf64_Sym *entry) {
  enum { SHORT_FUNCTION = 32 };
  const Elf64_Ehdr *header = (const void *)runtime->file.bytes;
  if (entry->st_shndx >= header->e_shnum) return 0;
  const Elf64_Shdr *text = (const Elf64_Shdr *)(runtime->file.bytes + header->e_shoff) + entry->st_shndx;
  for (uint64_t at = entry->st_value; at + 5 <= entry->st_value + entry->st_size; at++) {
    int32_t distance, version;
    memcpy(&distance, runtime->base + at + 1, sizeof distance);
    uint64_t callee = at + 5 + distance;
    if (runtime->base[at] != CALL_OPCODE || callee % FUNCTION_ALIGNMENT ||
        callee - text->sh_addr > text->sh_size - SHORT_FUNCTION)
      continue;
    const uint8_t *store = memmem(runtime->base + callee, SHORT_FUNCTION - sizeof version, "\xc7\x07", 2);
    if (!store) continue;
    memcpy(&version, store + 2, sizeof version);
    if (version >= 1000 && version < 100000 && version % 10 == 0) return version;
  }
  return 0;
}

static bool identify(Runtime *runtime) {
  const Elf64_Sym *entry = find_entry(runtime, "cudaRuntimeGetVersion");
  if (!entry || !find_entry(runtime, "__cudaRegisterFatBinary")) return false;
  runtime->version = read_version(runtime, entry);
  runtime->major = runtime->version                                    ? runtime->version / 1000
                   : find_entry(runtime, "cudaGetDeviceProperties_v2") ? 12
                   : find_entry(runtime, "cudaLogsCurrent")            ? 13
                                                                       : 0;
  return runtime->major == 12 || runtime->major == 13;
}

static bool is_known(int major, const char *name) {
  const SymbolName *names = major == 12 ? runtime_12_symbols : runtime_13_symbols;
  size_t size = major == 12 ? sizeof runtime_12_symbols : sizeof runtime_13_symbols;
  return bsearch(name, names, size / sizeof *names, sizeof *names, (__compar_fn_t)strcmp);
}

// The runtime is one run of code. A function in it with another name is from a newer release, whereas one
// outside it is the program's own.
static void find_extent(Runtime *runtime) {
  runtime->start = UINT64_MAX;
  for (size_t i = 0; i < runtime->file.symbol_count; i++) {
    const Elf64_Sym *symbol = &runtime->file.symbols[i];
    const char *name = entry_name(runtime, symbol);
    if (!name || !is_known(runtime->major, name)) continue;
    uint64_t end = symbol->st_value + (symbol->st_size > sizeof(Jump) ? symbol->st_size : sizeof(Jump));
    if (symbol->st_value < runtime->start) runtime->start = symbol->st_value;
    if (end > runtime->end) runtime->end = end;
  }
}

// Returns the call to go on to.
static const char *write_version(uint8_t **code, const char *name, int version) {
  if (!strcmp(name, "cudaRuntimeGetVersion")) {
    // test %rdi, %rdi; jz JUMP; movl $VERSION, (%rdi); xor %eax, %eax; ret
    VersionAnswer answer = {{0x48, 0x85, 0xff, 0x74, 9}, {0xc7, 0x07}, version, {0x31, 0xc0, 0xc3}};
    *code = mempcpy(*code, &answer, sizeof answer);
  }
  bool per_thread = !strcmp(name, "cudaGetDriverEntryPoint_ptsz");
  if (!per_thread && strcmp(name, "cudaGetDriverEntryPoint")) return name;
  // mov %rcx, %r8; mov %rdx, %rcx; mov $VERSION, %edx
  VersionArgument argument = {{0x49, 0x89, 0xc8, 0x48, 0x89, 0xd1}, 0xba, MIN(version, DRIVER_VERSION)};
  *code = mempcpy(*code, &argument, sizeof argument);
  return per_thread ? "cudaGetDriverEntryPointByVersion_ptsz" : "cudaGetDriverEntryPointByVersion";
}

static bool overwrite(const Runtime *runtime, const Elf64_Sym *symbol, const char *name) {
  uint8_t *code = runtime->base + symbol->st_value;
  // The shortest functions fit a jump only with the padding that follows them.
  if (symbol->st_size < sizeof(Jump) && symbol->st_value % FUNCTION_ALIGNMENT) return false;
  if (runtime->version && symbol->st_size >= sizeof(VersionAnswer) + sizeof(Jump))
    name = write_version(&code, name, runtime->version);
  // movabs $LINK, %r11; jmp *(%r11)
  Jump jump = {{0x49, 0xbb}, link_to(runtime->major, name), {0x41, 0xff, 0x23}};
  if (jump.link) memcpy(code, &jump, sizeof jump);
  return jump.link;
}

static bool overwrite_all(const Runtime *runtime) {
  uint8_t *pages = runtime->base + (runtime->start & -getpagesize());
  size_t size = runtime->base + runtime->end - pages;
  if (mprotect(pages, size, PROT_READ | PROT_WRITE)) return false;
  bool complete = true;
  for (size_t i = 0; i < runtime->file.symbol_count; i++) {
    const Elf64_Sym *symbol = &runtime->file.symbols[i];
    if (symbol->st_value < runtime->start || symbol->st_value >= runtime->end) continue;
    const char *name = entry_name(runtime, symbol);
    if (name) complete &= overwrite(runtime, symbol, name);
  }
  return mprotect(pages, size, PROT_READ | PROT_EXEC) == 0 && complete;
}

void redirect_static_runtime(const struct link_map *object) {
  // NCCL's kernels reach into other processes' GPUs. Left alone, its runtime is refused, by name.
  if (!strncmp(basename(object->l_name), "libnccl", strlen("libnccl"))) return;
  Runtime runtime = {.base = (uint8_t *)object->l_addr};
  if (!object_file_open(object, &runtime.file)) return;
  if (identify(&runtime)) {
    find_extent(&runtime);
    if (!overwrite_all(&runtime))
      dprintf(STDERR_FILENO,
              "gpupool: cannot redirect the CUDA runtime that is linked into %s (%m). "
              "Build it with `nvcc -cudart shared`.\n",
              *object->l_name ? object->l_name : "this program");
  }
  object_file_close(&runtime.file);
}
