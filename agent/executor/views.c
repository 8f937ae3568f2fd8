// The program's own mappings of its physical allocations, which are blocks that keep their handle.
#include "driver.h"
#include "memory.h"

CUresult serve_gpMapView(Object *view, Object *block, CUdeviceptr address) {
  if (!block->real) return CUDA_ERROR_INVALID_VALUE;
  TRY(memory_claim(view, address, block->range.size));
  return driver.cuMemMap(address, view->range.size, 0, (CUmemGenericAllocationHandle)block->real, 0);
}

CUresult serve_gpSetAccess(Object *view, unsigned access) { return memory_set_access(view->range, access); }

CUresult serve_gpUnmapView(Object *view) { return driver.cuMemUnmap(view->range.start, view->range.size); }
