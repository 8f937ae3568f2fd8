// A mirror, for the files that keep them. All that is declared here needs the lock, taken inside the gate.
#pragma once
#include "mirrors.h"

typedef struct {
  // The pages as both sides last knew them. A byte that differs from it is one that its side has changed.
  char *twin;
  uint64_t *written;       // a bit for each page that may differ, if writes are tracked
  uint64_t newest_sought;  // page-locked allocation, when all pages were last searched for pointers
  bool is_open, is_open_at_destination;
} Replica;

typedef struct Mirror {
  Range bytes;  // the program's
  Range pages;  // that hold them
  Range there;  // those pages at the executors; empty until that is settled
  MemoryType type;
  bool is_tracked, is_retired, address_was_given;
  Replica replicas[MAX_VGPUS];
  struct Mirror *next;
} Mirror;

extern Mirror *_Atomic first_mirror;
extern pthread_mutex_t mirrors_lock;

#define WITH_MIRRORS_LOCKED(call)        \
  ({                                     \
    pthread_mutex_lock(&mirrors_lock);   \
    CUresult locked_ = (call);           \
    pthread_mutex_unlock(&mirrors_lock); \
    locked_;                             \
  })

Mirror *mirror_at(uint64_t address);
Mirror *mirror_at_executor(uint64_t address);
// By the program's address or by its alias. The rest of a mirror's pages may be another's bytes.
Mirror *mirror_meant_by(uint64_t address);
// New ones come first in the list.
CUresult mirror_create(Range bytes, MemoryType type);
// A local executor shares pinned memory, and so needs no replica of it.
bool replica_is_needed(const Mirror *mirror, const Channel *channel);
// Whether the replica is the vGPU's own device memory, which a move carries.
bool replica_is_in_window(const Mirror *mirror, const Vgpu *vgpu);
// Has the executor make room for it.
CUresult replica_prepare(Mirror *mirror, Vgpu *vgpu, Channel *channel);
// Starts from zeros, as the executor does.
void replica_open(Mirror *mirror, Vgpu *vgpu);
void replica_forget(Mirror *mirror, Vgpu *vgpu);

CUresult push_changes(Vgpu *vgpu, bool with_managed);
CUresult pull_changes(Vgpu *vgpu);
