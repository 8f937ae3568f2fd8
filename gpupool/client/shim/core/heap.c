#include "heap.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "mirrors/mirrors.h"
#include "space.h"

#define ALIGNMENT 512
// Allocations up to this size share blocks.
#define SMALL_ALLOCATION (BLOCK_ALIGNMENT / 2)

struct Block {
  ObjectId id;
  Range range;
  Space room;
  size_t users;
  bool is_managed;
  Block *next;  // among the shared ones
};

typedef struct {
  pthread_mutex_t lock;
  bool laid_out;
  Space window;
  Block *shared;
} Heap;

static Heap heaps[MAX_VGPUS];

static CUresult map_block(Context *context, Block *block) {
  ENTER(channel, context->vgpu);
  TRY(handle_create(KIND_BLOCK, context, 0, &block->id));
  CUresult result = send_gpMapBlock(&channel->caller, block->id, block->range.start, block->range.size);
  if (result) handle_release(block->id);
  return result;
}

static CUresult unmap_block(Vgpu *vgpu, Block *block) {
  ENTER(channel, vgpu);
  return send_gpUnmapBlock(&channel->caller, block->id);
}

// The program has managed memory at the same address as the GPU.
static CUresult start_mirror(Vgpu *vgpu, Range range) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  if (mmap((void *)range.start, range.size, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
    return CUDA_ERROR_OUT_OF_MEMORY;
  return mirrors_add(vgpu, range, MEMORY_MANAGED);
}

static Heap *lock_heap(const Vgpu *vgpu) {
  Heap *heap = &heaps[vgpu->number];
  pthread_mutex_lock(&heap->lock);
  if (!heap->laid_out) space_give(&heap->window, (Range){WINDOW_OF(vgpu->number), WINDOW_SIZE});
  heap->laid_out = true;
  return heap;
}

static CUresult add_block(Heap *heap, Context *context, size_t size, Block **added) {
  Block *block = calloc(1, sizeof *block);
  if (!block) return CUDA_ERROR_OUT_OF_MEMORY;
  block->range = (Range){space_take(&heap->window, size), size};
  CUresult result = block->range.start ? map_block(context, block) : CUDA_ERROR_OUT_OF_MEMORY;
  if (result) {
    if (block->range.start) space_give(&heap->window, block->range);
    free(block);
    return result;
  }
  space_give(&block->room, block->range);
  *added = block;
  return CUDA_SUCCESS;
}

static CUresult drop_block(Heap *heap, Vgpu *vgpu, Block *block) {
  Block **link = &heap->shared;
  while (*link && *link != block) link = &(*link)->next;
  if (*link) *link = block->next;
  if (block->is_managed) {
    mirrors_remove(block->range.start);
    space_keep_free(block->range);
  }
  CUresult result = unmap_block(vgpu, block);
  handle_release(block->id);
  space_take(&block->room, block->range.size);
  space_give(&heap->window, block->range);
  free(block);
  return result;
}

static CUresult place(Heap *heap, Allocation *allocation) {
  size_t size = round_up(allocation->range.size, ALIGNMENT);
  Block *block = size <= SMALL_ALLOCATION ? heap->shared : NULL;
  bool is_managed = allocation->type == MEMORY_MANAGED;
  while (block &&
         (block->is_managed != is_managed || !(allocation->range.start = space_take(&block->room, size))))
    block = block->next;
  if (!block) {
    TRY(add_block(heap, allocation->context, round_up(size, BLOCK_ALIGNMENT), &block));
    block->is_managed = is_managed;
    CUresult result = is_managed ? start_mirror(allocation->context->vgpu, block->range) : CUDA_SUCCESS;
    if (result) return drop_block(heap, allocation->context->vgpu, block), result;
    allocation->range.start = space_take(&block->room, size);
    if (size <= SMALL_ALLOCATION) {
      block->next = heap->shared;
      heap->shared = block;
    }
  }
  block->users++;
  allocation->block = block;
  return address_add(*allocation);
}

CUresult heap_place(Allocation *allocation) {
  Vgpu *vgpu = allocation->context->vgpu;
  if (allocation->range.size > WINDOW_SIZE) return CUDA_ERROR_OUT_OF_MEMORY;
  TRY(vgpu_failure(vgpu));
  Heap *heap = lock_heap(vgpu);
  CUresult result = place(heap, allocation);
  pthread_mutex_unlock(&heap->lock);
  return result;
}

CUresult heap_allocate(Context *context, size_t size, CUdeviceptr *address) {
  Allocation allocation = {.range.size = size, .type = MEMORY_DEVICE, .context = context};
  TRY(heap_place(&allocation));
  *address = allocation.range.start;
  return CUDA_SUCCESS;
}

CUresult heap_free(CUdeviceptr address) {
  Allocation freed;
  if (address_remove(address, MEMORY_DEVICE, &freed)) TRY(address_remove(address, MEMORY_MANAGED, &freed));
  Vgpu *vgpu = freed.context->vgpu;
  Heap *heap = lock_heap(vgpu);
  space_give(&freed.block->room, (Range){address, round_up(freed.range.size, ALIGNMENT)});
  CUresult result = --freed.block->users ? CUDA_SUCCESS : drop_block(heap, vgpu, freed.block);
  pthread_mutex_unlock(&heap->lock);
  return result;
}

uint64_t heap_reserve(Vgpu *vgpu, Range wanted, uint64_t alignment) {
  if (wanted.size > WINDOW_SIZE || alignment > WINDOW_SIZE) return 0;
  Heap *heap = lock_heap(vgpu);
  if (wanted.start % alignment || !space_take_at(&heap->window, wanted)) {
    Range roomy = {.size = wanted.size + alignment - BLOCK_ALIGNMENT};
    if ((roomy.start = space_take(&heap->window, roomy.size))) space_give(&heap->window, roomy);
    wanted.start = round_up(roomy.start, alignment);
    if (!space_take_at(&heap->window, wanted)) wanted.start = 0;
  }
  pthread_mutex_unlock(&heap->lock);
  return wanted.start;
}

void heap_unreserve(Vgpu *vgpu, Range range) {
  Heap *heap = lock_heap(vgpu);
  space_give(&heap->window, range);
  pthread_mutex_unlock(&heap->lock);
}
