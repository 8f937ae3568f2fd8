// What kernels ask about textures and surfaces, and where they load and store a surface's bytes.
#include "services.h"
#include "textures.h"

uint32_t texture_query(Thread *thread, uint64_t handle, bool is_surface, TextureQuery query, uint32_t level) {
  const Texture *texture = texture_for(thread, handle, is_surface);
  const int64_t *sides = texture->levels[MIN(level, texture->level_count - 1)].sides;
  if (query == QUERY_LEVELS) return texture->level_count;
  if (query == QUERY_LAYERS) return sides[2] / (texture->flags & ARRAY_CUBEMAP ? CUBE_FACES : 1);
  return sides[query - QUERY_WIDTH];
}

uint8_t *surface_locate(Thread *thread, uint64_t handle, const int32_t at[3], uint32_t size,
                        Boundary boundary) {
  const Image *image = texture_for(thread, handle, true)->levels;
  if (at[0] % size) services.fail(thread, FAULT_MISALIGNED_ADDRESS);
  int64_t last[] = {(int64_t)(image->pitch / size - 1) * size, image->sides[1] - 1, image->sides[2] - 1};
  int64_t inside[3];
  for (int axis = 0; axis < 3; axis++) {
    inside[axis] = MIN(MAX(at[axis], 0), last[axis]);
    if (last[axis] >= 0 && (inside[axis] == at[axis] || boundary == BOUNDARY_CLAMP)) continue;
    if (boundary == BOUNDARY_TRAP) services.fail(thread, FAULT_ILLEGAL_ADDRESS);
    return NULL;
  }
  return image->bytes + (inside[2] * image->sides[1] + inside[1]) * image->pitch + inside[0];
}
