#pragma once
#include "core/vgpu.h"

static inline CUresult mirrors_push(Vgpu *vgpu) { return (void)vgpu, CUDA_SUCCESS; }
static inline CUresult mirrors_push_mapped(Vgpu *vgpu) { return (void)vgpu, CUDA_SUCCESS; }
static inline CUresult mirrors_pull(Vgpu *vgpu) { return (void)vgpu, CUDA_SUCCESS; }
