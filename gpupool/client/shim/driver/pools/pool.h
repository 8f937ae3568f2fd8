// A pool, for the files that serve it.
#pragma once
#include "pools.h"

typedef struct Piece Piece;

typedef struct {
  uint64_t now, highest;
} Gauge;

typedef struct Pool {
  CUmemoryPool handle;  // null once it is destroyed; it lasts as long as its pieces
  Vgpu *vgpu;
  uint64_t release_threshold;
  uint64_t max_size;  // zero is none
  bool reuse_is_off[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD];
  Gauge reserved, used;
  Piece *kept;  // freed by the program, newest first
  struct Pool *next;
} Pool;

// Guards all pools. Taken before the heap's lock and the gates.
extern pthread_mutex_t pools_lock;
extern Pool *_Atomic first_pool;

CUresult pool_find(CUmemoryPool handle, Pool **pool);
CUresult pool_current(Vgpu *vgpu, Pool **pool);
// Frees what is out of use until at most this much is reserved. Needs the lock.
void pool_trim(Pool *pool, uint64_t most_reserved);
