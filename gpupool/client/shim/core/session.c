#include "session.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "driver/visible.h"
#include "pinned.h"
#include "private.h"
#include "vgpu.h"

Session session;

static struct sockaddr_un wrapper_address = {.sun_family = AF_UNIX};
static socklen_t wrapper_address_size;
static _Atomic CUresult state = CUDA_ERROR_NOT_INITIALIZED;

// As with CUDA itself, the child of a process that has used it cannot. It must not keep the parent's
// executors alive either.
static void disown_after_fork(void) {
  state = CUDA_ERROR_NOT_INITIALIZED;
  vgpus_disown();
}

static bool keep_free(uint64_t start, uint64_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  if (mmap((void *)start, size, PROT_NONE, flags, -1, 0) != (void *)start) return false;
  madvise((void *)start, size, MADV_DONTDUMP);
  return true;
}

static void read_wrapper_address(void) {
  const char *name = getenv("GPUPOOL_SESSION_SOCKET");
  // A leading zero byte makes the name abstract.
  if (name && strlen(name) < sizeof wrapper_address.sun_path - 1)
    wrapper_address_size = stpcpy(wrapper_address.sun_path + 1, name) - (char *)&wrapper_address;
}

static bool has_wrapper(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_wrapper_address);
  return wrapper_address_size;
}

static uint64_t setting(const char *name) { return strtoull(getenv(name) ?: "", NULL, 10); }

static CUresult join_session(void) {
  session = (Session){setting("GPUPOOL_VGPUS"), setting("GPUPOOL_SWITCH_THRESHOLD"),
                      setting("GPUPOOL_BATCH_SIZE"), setting("CUDA_LAUNCH_BLOCKING") == 1};
  if (!has_wrapper() || session.vgpu_count < 1 || session.vgpu_count > MAX_VGPUS) {
    gpupool_complain(
        "this process is not part of a session. Start it with `gpupool run`, and let it keep "
        "the GPUPOOL_ variables of its environment.");
    return CUDA_ERROR_NO_DEVICE;
  }
  if (!keep_free(WINDOW_OF(0), session.vgpu_count * WINDOW_SIZE) || !keep_free(ARENA, ARENA_SIZE) ||
      !pinned_start()) {
    gpupool_complain("cannot reserve the addresses of GPU memory (%m). Lift the limit of `ulimit -v`.");
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  vgpus_start();
  pthread_atfork(NULL, NULL, disown_after_fork);
  return CUDA_SUCCESS;
}

static void join_once(void) {
  state = join_session();
  if (!state) state = visible_choose();
}

CUresult session_start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, join_once);
  return state;
}

CUresult session_check(void) { return state ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS; }

int session_connect(void) {
  if (!has_wrapper()) return -1;
  int wrapper = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
  struct ucred peer;
  socklen_t size = sizeof peer;
  // Anyone can take an abstract name once the wrapper has gone.
  if (connect(wrapper, (struct sockaddr *)&wrapper_address, wrapper_address_size) == 0 &&
      getsockopt(wrapper, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
    return wrapper;
  close(wrapper);
  return -1;
}

bool session_say(int wrapper, Saying saying, uint32_t value, int descriptor) {
  uint32_t words[] = {saying, value};
  return packet_send(wrapper, words, sizeof words, descriptor) == sizeof words;
}

bool session_hear(int wrapper, Message *message) {
  uint32_t words[2];
  *message = (Message){.descriptors = {-1, -1, -1}};
  if (packet_receive(wrapper, words, sizeof words, message->descriptors, &message->descriptor_count) !=
      sizeof words)
    return false;
  message->saying = words[0], message->value = words[1];
  return true;
}

bool start_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  // Such a thread copies the program's memory, whose faults the program may handle. Blocked, they would kill.
  sigdelset(&all, SIGSEGV), sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  bool started = pthread_create(thread, NULL, work, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) pthread_setname_np(*thread, "gpupool");
  return started;
}
