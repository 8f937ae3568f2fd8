// For each vGPU, a context that the program neither sees nor ends. It owns what CUDA ties to no context.
#pragma once
#include "core/handles.h"

CUresult backstage_find(Vgpu *vgpu, Context **context);
// The current context, or else the first device's backstage one.
CUresult context_for_query(Context **context);
