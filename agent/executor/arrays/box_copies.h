// 2D and 3D copies.
#pragma once
#include "records.h"

// Linear sides must have been checked.
CUresult box_copy(BoxSide to, BoxSide from, Extent extent, CUstream stream);
