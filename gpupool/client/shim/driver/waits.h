// The program's waits and queries. Once one finds work finished, host memory shows what that work did.
#pragma once
#include "work.h"

CUresult wait_for_device(Vgpu *vgpu);
