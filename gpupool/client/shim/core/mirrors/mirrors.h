// Memory that both the program and its kernels use: managed memory, and host memory whose address has
// reached a kernel. Each executor has a replica. They agree before each piece of work and after each wait.
#pragma once
#include "core/addresses.h"

// None of these may be called inside a gate, or they would wait for a move that waits for them.

// Starts to mirror this memory, unless it is mirrored already, and brings the vGPU's replica up to date.
CUresult mirrors_add(Vgpu *vgpu, Range bytes, MemoryType type);
// Stops, if a mirror starts here. No work that uses it may be under way.
void mirrors_remove(uint64_t start);
bool mirrors_has(uint64_t address);
// The program has been told where kernels find this memory.
void mirrors_note_address_given(uint64_t address);
bool mirrors_address_was_given(uint64_t address);
// Its pages may be written without a fault from now on, so that only comparing them finds the changes.
void mirrors_note_unseen_writers(uint64_t address);
// Where the vGPU's executor has this byte, if it has a replica of it.
bool mirrors_locate(Vgpu *vgpu, uint64_t address, CUdeviceptr *there);

// Sends the bytes that the program has changed.
CUresult mirrors_push(Vgpu *vgpu);
// The same without managed memory, which running kernels are not promised to see change.
CUresult mirrors_push_mapped(Vgpu *vgpu);
// Fetches the bytes that kernels have changed.
CUresult mirrors_pull(Vgpu *vgpu);

// For a move, with the gate closed.
void mirrors_push_paused(Vgpu *vgpu);
// These two change nothing that a refused move would miss. `next` is null if the vGPU leaves for a file.
CUresult mirrors_leave(Vgpu *vgpu, const Channel *next);
CUresult mirrors_arrive(Vgpu *vgpu, Channel *next);
void mirrors_finish_move(Vgpu *vgpu);
