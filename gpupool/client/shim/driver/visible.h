// CUDA_VISIBLE_DEVICES chooses and orders the session's vGPUs, as it does a machine's GPUs.
#pragma once
#include "core/vgpu.h"

// Reads the variable, once the process has joined its session. Its verdict is cuInit's.
CUresult visible_choose(void);
int visible_count(void);
// The number in the session of the vGPU that the program calls `device`, or -1.
int visible_number(CUdevice device);
// What the program calls this vGPU.
CUdevice device_ordinal(const Vgpu *vgpu);
