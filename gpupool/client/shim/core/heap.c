#include "heap.h"

#include <stdlib.h>

#include "space.h"

#define ALIGNMENT 512
// Allocations up to this size share blocks.
#define SMALL_ALLOCATION (BLOCK_ALIGNMENT / 2)

struct Block {
  ObjectId id;
  Range range;
  Space room;
  size_t users;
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

static CUresult add_block(Heap *heap, Context *context, size_t size, Block **added) {
  if (!heap->laid_out) space_give(&heap->window, (Range){WINDOW_OF(context->vgpu->number), WINDOW_SIZE});
  heap->laid_out = true;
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
  while (block && !(allocation->range.start = space_take(&block->room, size))) block = block->next;
  if (!block) {
    TRY(add_block(heap, allocation->context, round_up(size, BLOCK_ALIGNMENT), &block));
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
  Heap *heap = &heaps[vgpu->number];
  pthread_mutex_lock(&heap->lock);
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
  TRY(address_remove(address, MEMORY_DEVICE, &freed));
  Vgpu *vgpu = freed.context->vgpu;
  Heap *heap = &heaps[vgpu->number];
  pthread_mutex_lock(&heap->lock);
  space_give(&freed.block->room, (Range){address, round_up(freed.range.size, ALIGNMENT)});
  CUresult result = --freed.block->users ? CUDA_SUCCESS : drop_block(heap, vgpu, freed.block);
  pthread_mutex_unlock(&heap->lock);
  return result;
}
