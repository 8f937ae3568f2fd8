#include "redirect.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "entries.h"
#include "links.h"

#define DRIVER_VERSION 13000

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

static bool overwrite(const Runtime *runtime, Entry entry) {
  if (entry.room < sizeof(Jump)) return false;
  if (runtime->version && entry.room >= sizeof(VersionAnswer) + sizeof(Jump))
    entry.name = write_version(&entry.code, entry.name, runtime->version);
  // movabs $LINK, %r11; jmp *(%r11)
  Jump jump = {{0x49, 0xbb}, link_to(runtime->major, entry.name), {0x41, 0xff, 0x23}};
  if (jump.link) memcpy(entry.code, &jump, sizeof jump);
  return jump.link;
}

static bool overwrite_all(const Runtime *runtime) {
  uintptr_t start = UINTPTR_MAX, end = 0;
  for (const Entry *entry = runtime->entries; entry < runtime->entries + runtime->count; entry++) {
    start = MIN(start, (uintptr_t)entry->code & -getpagesize());
    end = MAX(end, (uintptr_t)entry->code + MIN(entry->room, sizeof(VersionAnswer) + sizeof(Jump)));
  }
  if (mprotect((void *)start, end - start, PROT_READ | PROT_WRITE)) return false;
  bool complete = true;
  for (int i = 0; i < runtime->count; i++) complete &= overwrite(runtime, runtime->entries[i]);
  return mprotect((void *)start, end - start, PROT_READ | PROT_EXEC) == 0 && complete;
}

// These need the private tables themselves, or reach into other processes' GPUs. Left alone, their runtimes
// are refused at the first call, by the library's name.
static bool is_nvidias(const char *path) {
  static const char stems[][12] = {"libcublas", "libcudnn",    "libcufft",    "libcufile",   "libcupti",
                                   "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl",
                                   "libnpp",    "libnvjpeg",   "libnvshmem"};
  for (size_t i = 0; i < sizeof stems / sizeof *stems; i++)
    if (!strncmp(basename(path), stems[i], strlen(stems[i]))) return true;
  return false;
}

void redirect_static_runtime(const struct link_map *object) {
  static Runtime runtime;  // the loader's lock is held
  ObjectFile file;
  if (is_nvidias(object->l_name) || !object_file_open(object, &file)) return;
  runtime.count = 0;
  if ((find_by_symbols(&file, &runtime) || find_by_layout(&file, &runtime)) && !overwrite_all(&runtime))
    dprintf(STDERR_FILENO,
            "gpupool: cannot redirect the CUDA runtime that is linked into %s (%m). "
            "Build it with `nvcc -cudart shared`.\n",
            *object->l_name ? object->l_name : "this program");
  object_file_close(&file);
}
