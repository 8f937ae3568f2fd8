// A tensor map is made on the host, but only the driver knows its format. Programs make one for each launch.
#include "core/handles.h"
#include "digests.h"
#include "maths/answers.h"

#define MAP_ALIGNMENT 64

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  Context *context;
  TRY(context_current(&context));
  if (!map || (uint64_t)map % MAP_ALIGNMENT || !rank || rank > MAX_TENSOR_RANK || !extents ||
      (rank > 1 && !strides) || !box || !steps)
    return CUDA_ERROR_INVALID_VALUE;
  TensorMapRecipe recipe = {
      (uint64_t)address,  .type = type,           .rank = rank, .interleave = interleave,
      .swizzle = swizzle, .promotion = promotion, .fill = fill};
  for (unsigned i = 0; i < rank; i++) {
    recipe.extents[i] = extents[i], recipe.box[i] = box[i], recipe.steps[i] = steps[i];
    if (i + 1 < rank) recipe.strides[i] = strides[i];
  }
  Digest question = digest_of(&recipe, sizeof recipe);
  digest_add(&question, context->vgpu->number);
  if (answers_recall(question, map, sizeof *map)) return CUDA_SUCCESS;
  ENTER(channel, context->vgpu);
  TRY(send_gpEncodeTensorMap(&channel->caller, recipe, map));
  answers_remember(question, map, sizeof *map);
  return CUDA_SUCCESS;
}
