#include "driver.h"

CUresult serve_gpEncodeTensorMap(TensorMapRecipe recipe, CUtensorMap *map) {
  _Alignas(128) CUtensorMap aligned = {0};
  if (recipe.rank > MAX_TENSOR_RANK) return CUDA_ERROR_INVALID_VALUE;
  TRY(driver.cuTensorMapEncodeTiled(&aligned, recipe.type, recipe.rank, (void *)recipe.address,
                                    recipe.extents, recipe.strides, recipe.box, recipe.steps,
                                    recipe.interleave, recipe.swizzle, recipe.promotion, recipe.fill));
  *map = aligned;
  return CUDA_SUCCESS;
}
