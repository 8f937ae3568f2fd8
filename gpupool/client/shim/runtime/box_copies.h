// The runtime's description of a 3D copy and the driver's, each from the other.
#pragma once
#include "runtime.h"

cudaError_t box_copy_for_driver(const cudaMemcpy3DParms *given, CUDA_MEMCPY3D *copy);
cudaError_t box_copy_for_runtime(const CUDA_MEMCPY3D *given, cudaMemcpy3DParms *copy);
