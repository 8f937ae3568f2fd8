#include "loading.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/session.h"
#include "digests.h"
#include "private.h"
#include "private_maths.h"

static const StandIn *_Atomic stand_ins[LIBRARY_COUNT];
static _Atomic uint32_t loaded[MAX_VGPUS];
static uint32_t named_as_missing;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void gpupool_register_stand_in(const StandIn *stand_in) { stand_ins[stand_in->library] = stand_in; }

// gpupool/client/libraries.py has the other half.
static uint32_t ask_wrapper(const char *path) {
  Message answer = {0};
  int file = open(path, O_PATH | O_CLOEXEC);
  if (file < 0) return 0;
  int wrapper = session_connect();
  if (session_say(wrapper, SAY_VERSION, 0, file)) session_hear(wrapper, &answer);
  close(wrapper);
  close(file);
  return answer.value;
}

uint32_t gpupool_maths_version(int library) {
  static _Atomic uint64_t known[LIBRARY_COUNT];  // one more than each
  if (!known[library]) known[library] = ask_wrapper(stand_ins[library]->origin) + 1ULL;
  return known[library] - 1;
}

static CUresult find(Vgpu *vgpu, int library, uint32_t wanted, uint32_t *found) {
  ENTER(channel, vgpu);
  return send_gpFindLibrary(&channel->caller, library, wanted, found);
}

// It names all that the program has and the node lacks, so that one command is enough.
static void name_the_missing(Vgpu *vgpu, int needed) {
  char packages[256] = "", *end = packages, lacked[32] = "";
  if (named_as_missing >> needed & 1) return;
  for (int library = 0; library < LIBRARY_COUNT; library++) {
    uint32_t wanted = stand_ins[library] ? gpupool_maths_version(library) : 0, found;
    if (!stand_ins[library] || find(vgpu, library, wanted, &found) != CUDA_ERROR_NOT_FOUND) continue;
    named_as_missing |= 1 << library;
    char version[16], package[32];
    snprintf(version, sizeof version, VERSION_FORMAT, VERSION_PARTS(wanted));
    const char *shown = wanted ? version : strrchr(maths_libraries[library].soname, '.') + 1;
    if (library == needed) strcpy(lacked, shown);
    snprintf(package, sizeof package, " %s==%s", maths_libraries[library].package, shown);
    if (!strstr(packages, package)) end = stpcpy(end, package);
  }
  gpupool_complain(
      "the program needs %s %s, which its GPU's node lacks. Run `gpupool libraries add%s` there.",
      maths_libraries[needed].title, lacked, packages);
}

// Only changes, so that a move sets each before the library that was loaded under it.
CUresult maths_send_variables(Vgpu *vgpu) {
  static const char *const names[] = MATHS_VARIABLES;
  static _Atomic uint64_t sent[MAX_VGPUS][sizeof names / sizeof *names];
  ENTER(channel, vgpu);
  for (unsigned i = 0; i < sizeof names / sizeof *names; i++) {
    const char *value = getenv(names[i]);
    uint64_t mark = value ? digest_of(value, strlen(value)).halves[0] : 0;
    if (atomic_exchange(&sent[vgpu->number][i], mark) != mark)
      TRY(send_gpSetVariable(&channel->caller, i, value ?: ""));
  }
  return CUDA_SUCCESS;
}

static CUresult send_load(Vgpu *vgpu, int library, uint32_t version) {
  TRY(maths_send_variables(vgpu));
  ENTER(channel, vgpu);
  return send_gpLoadLibrary(&channel->caller, library, version);
}

static CUresult load(Vgpu *vgpu, int library) {
  uint32_t version;
  if (loaded[vgpu->number] >> library & 1) return CUDA_SUCCESS;
  CUresult result = find(vgpu, library, gpupool_maths_version(library), &version);
  if (result == CUDA_ERROR_NOT_FOUND) name_the_missing(vgpu, library);
  TRY(result);
  for (int other = 0; other < LIBRARY_COUNT; other++)
    if (maths_libraries[library].needs >> other & 1 && stand_ins[other]) TRY(load(vgpu, other));
  TRY(send_load(vgpu, library, version));
  loaded[vgpu->number] |= 1 << library;
  return CUDA_SUCCESS;
}

CUresult maths_load(Vgpu *vgpu, int library) {
  if (loaded[vgpu->number] >> library & 1) return CUDA_SUCCESS;
  pthread_mutex_lock(&lock);
  CUresult result = load(vgpu, library);
  pthread_mutex_unlock(&lock);
  return result;
}
