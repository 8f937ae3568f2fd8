// Has a vGPU's executor load a library, in the version that the program would have loaded itself.
#pragma once
#include "core/vgpu.h"

// If the node lacks it, this says so, and "not found" is returned. Not to be called inside a gate.
CUresult maths_load(Vgpu *vgpu, int library);
// Those of the program's environment that change what the libraries compute.
CUresult maths_send_variables(Vgpu *vgpu);
