#include "origins.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audit.h"
#include "maths_tables.h"

#define LISTED(soname) soname,
static const char *const sonames[] = {EACH_MATHS_SONAME(LISTED)};

// The loader's lock is held from a search until its object is mapped.
static char folder[PATH_MAX / 2], stand_in[PATH_MAX], tried[PATH_MAX], origin[PATH_MAX];

void origins_start(const char *shim_folder, int length) {
  snprintf(folder, sizeof folder, "%.*s/maths", length, shim_folder);
}

static const char *soname_of(const char *path) {
  for (const char *const *soname = sonames; soname < sonames + LIBRARY_COUNT; soname++)
    if (goes_by(basename(path), *soname)) return *soname;
  return NULL;
}

const char *origins_stand_in_for(const char *name, unsigned step) {
  char real[PATH_MAX];
  if (strncmp(basename(name), "libcu", strlen("libcu")) || !strchr(name, '/')) return NULL;
  if (!strncmp(name, THE_FILE_ITSELF, strlen(THE_FILE_ITSELF))) return NULL;
  bool exists = realpath(name, real);
  // The system's own folders come last. A program that has no copy gets the node's newest.
  if (!exists && step != LA_SER_DEFAULT) return NULL;
  const char *soname = soname_of(name) ?: exists ? soname_of(real) : NULL;
  if (!soname) return NULL;
  snprintf(stand_in, sizeof stand_in, "%s/%s", folder, soname);
  snprintf(tried, sizeof tried, "%s", name);
  strcpy(origin, exists ? real : "");
  return stand_in;
}

// It goes by either name, as the search went.
bool origins_tell(const struct link_map *object) {
  if (!*tried || (strcmp(object->l_name, tried) && strcmp(object->l_name, stand_in))) return false;
  const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)object->l_addr;
  strcpy((char *)object->l_addr + header->e_entry, origin);
  *tried = 0;
  return true;
}
