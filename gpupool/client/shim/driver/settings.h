// Limits and cache settings belong to the executor's one context, which outlives the program's.
#pragma once
#include "core/vgpu.h"

// Puts back what the program has changed, as far as the driver allows.
CUresult settings_restore(Vgpu *vgpu);
