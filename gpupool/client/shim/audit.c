// Loaded through LD_AUDIT. Sends every search for a CUDA library to the shim beside this file.
// Unlike LD_LIBRARY_PATH, that also catches RPATH and dlopen by full path.
#include "audit.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "mpi/guards.h"
#include "origins.h"
#include "static_runtime/redirect.h"

#define EXPORT __attribute__((visibility("default")))

static struct {
  const char *unversioned, *soname;
  char path[PATH_MAX];
} shims[] = {
    {"libcuda.so", "libcuda.so.1", ""},
    {"libcudart.so", "libcudart.so.13", ""},
    {"libcudart.so", "libcudart.so.12", ""},
    {"libnvidia-ml.so", "libnvidia-ml.so.1", ""},
};

#define SHIM_COUNT (sizeof shims / sizeof *shims)

EXPORT unsigned la_version(unsigned version) {
  Dl_info self;
  if (!dladdr(shims, &self)) return 0;
  int folder = strrchr(self.dli_fname, '/') - self.dli_fname;
  for (size_t i = 0; i < SHIM_COUNT; i++)
    snprintf(shims[i].path, PATH_MAX, "%.*s/%s", folder, self.dli_fname, shims[i].soname);
  origins_start(self.dli_fname, folder);
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

const char *shim_path(const char *name) {
  const char *file = basename(name);
  for (size_t i = 0; i < SHIM_COUNT; i++)
    if (!strcmp(file, shims[i].unversioned) || goes_by(file, shims[i].soname)) return shims[i].path;
  return NULL;
}

EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned step) {
  (void)cookie;
  const char *shim = step == LA_SER_ORIG ? shim_path(name) : NULL;
  return (char *)(shim ?: origins_stand_in_for(name, step) ?: name);
}

EXPORT unsigned la_objopen(struct link_map *object, Lmid_t namespace, uintptr_t *cookie) {
  (void)namespace, (void)cookie;
  if (!origins_tell(object)) redirect_static_runtime(object);
  mpi_guards_open(object);
  return 0;
}

// The cookie is still what the loader made it.
EXPORT unsigned la_objclose(uintptr_t *cookie) {
  mpi_guards_close((const struct link_map *)*cookie);
  return 0;
}
