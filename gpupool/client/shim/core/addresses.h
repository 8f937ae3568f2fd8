// What each address that the program got from CUDA belongs to.
#pragma once
#include "handles.h"
#include "ranges.h"

typedef enum {
  MEMORY_PAGEABLE,
  MEMORY_DEVICE,
  MEMORY_VARIABLE,
  MEMORY_PINNED,
  MEMORY_REGISTERED,
  MEMORY_MANAGED,
  MEMORY_VIRTUAL,
} MemoryType;

typedef struct Block Block;

typedef struct {
  Range range;
  MemoryType type;
  Context *context;
  union {
    Block *block;     // of device memory
    ObjectId module;  // of a variable
    unsigned flags;   // of pinned memory
  };
  // If set, freeing it calls this in place of heap_free, once no work uses it.
  CUresult (*release)(CUdeviceptr start);
  void *owner;  // for `release`
} Allocation;

static inline bool is_on_device(const Allocation *allocation) {
  return allocation->type == MEMORY_DEVICE || allocation->type == MEMORY_VARIABLE;
}

CUresult address_add(Allocation allocation);
// Forgets the allocation of this type that starts here, and says what it was.
CUresult address_remove(uint64_t start, MemoryType type, Allocation *removed);
// Fails if the bytes run past an allocation's end, or lie where only allocations can.
CUresult address_find(uint64_t start, size_t size, Allocation *found);
// That `count` items of `width` bytes lie in this vGPU's memory, aligned.
CUresult address_check(const Vgpu *vgpu, CUdeviceptr start, size_t count, size_t width);
// A copy of all allocations, to be freed.
Allocation *address_list(size_t *count);
