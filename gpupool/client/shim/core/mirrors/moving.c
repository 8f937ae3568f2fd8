// Mirrors in a move. Managed memory goes with the vGPU's own; the rest is sent anew from the program's copy.
#include <stdlib.h>

#include "mirror.h"

static size_t list_unmirrored(const Allocation *all, size_t count, Range *ranges) {
  size_t found = 0;
  for (size_t i = 0; i < count; i++)
    if (all[i].type == MEMORY_PINNED && !mirror_at(all[i].range.start)) ranges[found++] = all[i].range;
  return found;
}

// On a local GPU, kernels reach all pinned memory, also through pointers that the shim has not seen.
static CUresult mirror_what_gpu_memory_points_to(Channel *channel) {
  size_t count, left;
  Allocation *all = address_list(&count);
  Range *ranges = calloc(count + 1, sizeof *ranges);
  CUresult result = all && ranges ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  while (!result && (left = list_unmirrored(all, count, ranges))) {
    uint64_t pointer;
    if ((result = send_gpFindPointer(&channel->caller, ranges, left * sizeof *ranges, &pointer)) || !pointer)
      break;
    while (left > 1 && ranges[left - 1].start > pointer) left--;
    result = mirror_create(ranges[left - 1], MEMORY_PINNED);
  }
  free(ranges);
  free(all);
  return result;
}

static CUresult leave(Vgpu *vgpu, const Channel *next) {
  if (vgpu->channel->facts.shares_pinned_memory && !(next && next->facts.shares_pinned_memory))
    TRY(mirror_what_gpu_memory_points_to(vgpu->channel));
  return pull_changes(vgpu);
}

CUresult mirrors_leave(Vgpu *vgpu, const Channel *next) { return WITH_MIRRORS_LOCKED(leave(vgpu, next)); }

static CUresult arrive(Vgpu *vgpu, Channel *next) {
  for (Mirror *mirror = first_mirror; mirror; mirror = mirror->next) {
    Replica *replica = &mirror->replicas[vgpu->number];
    // Another vGPU's managed memory waits for this one's next work, unless some has been done.
    replica->is_open_at_destination =
        replica_is_needed(mirror, next) && (replica->is_open || mirror->type == MEMORY_PINNED);
    if (replica->is_open_at_destination) TRY(replica_prepare(mirror, vgpu, next));
  }
  return CUDA_SUCCESS;
}

CUresult mirrors_arrive(Vgpu *vgpu, Channel *next) { return WITH_MIRRORS_LOCKED(arrive(vgpu, next)); }

static CUresult finish(Vgpu *vgpu) {
  bool any_carried = false;
  for (Mirror *mirror = first_mirror; mirror; mirror = mirror->next) {
    if (!mirror->replicas[vgpu->number].is_open_at_destination)
      replica_forget(mirror, vgpu);
    else if (replica_is_in_window(mirror, vgpu))
      any_carried = true;
    else
      replica_open(mirror, vgpu);
  }
  if (any_carried) TRY(send_gpSettleMirrors(&vgpu->channel->caller));
  // Threads that wait at the gate may have pushed to the old executor.
  return push_changes(vgpu, true);
}

void mirrors_finish_move(Vgpu *vgpu) {
  CUresult result = WITH_MIRRORS_LOCKED(finish(vgpu));
  if (result) caller_fail(&vgpu->channel->caller, result);
}

void mirrors_push_paused(Vgpu *vgpu) { WITH_MIRRORS_LOCKED(push_changes(vgpu, false)); }
