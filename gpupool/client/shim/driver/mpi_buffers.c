// Only an MPI that copies with CUDA can take device memory. Any other would crash, or give the address to
// the kernel and hang.
#include "mpi_buffers.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/addresses.h"
#include "core/mirrors/mirrors.h"
#include "private.h"
#include "private_mpi.h"

#define MOST_FRAMES 64
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

EXPORT MpiWatcher gpupool_mpi_watcher;

static struct sigaction programs_action;
static const char *_Atomic latest_call;
static _Atomic uint64_t latest_start, latest_size;
static bool is_trusted, has_direct_access;

static bool is_inside_mpi(void) {
  static const char stems[][12] = {"libmpi", "libopen-pal", "libucp", "libuct", "libfabric"};
  void *frames[MOST_FRAMES];
  for (int i = 0, count = backtrace(frames, MOST_FRAMES); i < count; i++) {
    Dl_info place;
    if (!dladdr(frames[i], &place)) continue;
    for (size_t stem = 0; stem < COUNT_OF(stems); stem++)
      if (!strncmp(basename(place.dli_fname), stems[stem], strlen(stems[stem]))) return true;
  }
  return false;
}

// It takes no lock before it knows the address for a GPU's. Variables lie outside the windows.
static void on_fault(int number, siginfo_t *fault, void *context) {
  uint64_t address = (uint64_t)fault->si_addr;
  bool is_raised = fault->si_code <= 0;
  bool is_on_gpu = (address >= WINDOW_OF(0) && address < ARENA) || address - latest_start < latest_size;
  if (!is_raised && is_on_gpu && is_inside_mpi()) {
    gpupool_complain(
        "MPI used a device pointer as host memory, in or after %s, where it has no CUDA support. "
        "Give it managed or pinned memory there, or a copy on the host.",
        latest_call);
    _exit(WRAPPER_FAILURE);
  }
  if (programs_action.sa_handler != SIG_DFL && programs_action.sa_handler != SIG_IGN) {
    programs_action.sa_sigaction(number, fault, context);
  } else if (!is_raised || programs_action.sa_handler == SIG_DFL) {
    sigaction(number, &programs_action, NULL);  // a real fault now happens again
    if (is_raised) raise(number);
  }
}

// This late, MPI and the program's runtime have set their handlers, and other programs get none from here.
static void catch_faults(void) {
  sigaction(SIGSEGV, NULL, &programs_action);
  struct sigaction action = programs_action;
  action.sa_sigaction = on_fault;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGSEGV, &action, NULL);
}

static void refuse(const char *call) {
  fflush(NULL);
  gpupool_complain(
      "%s was given a device pointer, but this MPI has no CUDA support, or has it turned off. "
      "Give it managed or pinned memory or a copy on the host, or use a CUDA-aware MPI.",
      call);
  _exit(WRAPPER_FAILURE);
}

static void look_at(const MpiBuffer *buffer) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  Allocation memory;
  address_find(buffer->address, 1, &memory);
  if (has_direct_access && (memory.type == MEMORY_MANAGED || memory.type == MEMORY_PINNED))
    mirrors_note_unseen_writers(memory.range.start);
  if (!is_on_device(&memory)) return;
  if (buffer->is_used && !is_trusted && buffer->has_cuda_support && !buffer->has_cuda_support())
    refuse(buffer->call);
  latest_call = buffer->call;
  if (memory.type == MEMORY_VARIABLE) {
    latest_start = memory.range.start;
    latest_size = memory.range.size;
  }
  pthread_once(&once, catch_faults);
}

static long number_in(const char *variable) { return atol(getenv(variable) ?: ""); }

// PMIx tells no size, but it is enough that one rank ends.
static bool has_other_ranks(void) {
  return number_in("OMPI_COMM_WORLD_SIZE") > 1 || number_in("PMI_SIZE") > 1 || number_in("PMI_RANK") ||
         number_in("PMIX_RANK");
}

void mpi_buffers_watch(void) {
  // With these, a network card or another process fills MPI's buffers, and the kernel does not see it.
  static const char *const devices[] = {"/dev/infiniband", "/dev/cxi0", "/dev/knem", "/dev/xpmem"};
  for (size_t i = 0; i < COUNT_OF(devices); i++) has_direct_access |= !access(devices[i], F_OK);
  // A lone rank often has nothing to copy, and what it does copy faults and cannot hang.
  is_trusted = number_in("GPUPOOL_TRUST_MPI") == 1 || !has_other_ranks();
  gpupool_mpi_watcher = look_at;
}
