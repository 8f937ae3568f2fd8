// The tex and tld4 instructions: from coordinates to texels, and their blend.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "texels.h"

// A GPU keeps eight bits of a coordinate's fraction.
#define STEPS 256
#define FARTHEST 0x1p40

typedef struct {
  Thread *thread;
  const Texture *texture;
  const TextureRead *read;
  int axes;  // that are filtered; `slice` stands for the third if there are fewer
  int64_t slice;
  bool normalized, seamless;
  float at[3];
} Lookup;

// For each face of a cube: the axis that it faces, and those along its rows and columns, counted from 1.
static const int FACES[CUBE_FACES][3] = {{1, -3, -2}, {-1, 3, -2}, {2, 1, 3},
                                         {-2, 1, -3}, {3, 1, -2},  {-3, -1, -2}};

static float along(const float direction[3], int axis) {
  return axis > 0 ? direction[axis - 1] : -direction[-axis - 1];
}

static int project_on_cube(const float direction[3], float at[2]) {
  int axis = 2;
  for (int other = 1; other >= 0; other--)
    if (fabsf(direction[other]) > fabsf(direction[axis])) axis = other;
  int face = 2 * axis + (direction[axis] < 0);
  for (int i = 0; i < 2; i++) at[i] = (along(direction, FACES[face][1 + i]) / fabsf(direction[axis]) + 1) / 2;
  return face;
}

static int64_t whole_part(double value) {
  return isnan(value) ? 0 : floor(fmin(fmax(value, -FARTHEST), FARTHEST));
}

// A texel past a face's edge is the nearest one of the face next to it.
static void cross_edge(int64_t side, int64_t at[3]) {
  const int *axes = FACES[at[2] % CUBE_FACES];
  float lengths[] = {1, (2 * at[0] + 1.0f) / side - 1, (2 * at[1] + 1.0f) / side - 1}, direction[3],
        on_face[2];
  for (int i = 0; i < 3; i++) direction[abs(axes[i]) - 1] = axes[i] > 0 ? lengths[i] : -lengths[i];
  at[2] += project_on_cube(direction, on_face) - at[2] % CUBE_FACES;
  for (int i = 0; i < 2; i++) at[i] = MIN(MAX(whole_part(on_face[i] * side), 0), side - 1);
}

// Negative for the border. Only normalised coordinates wrap or mirror.
static int64_t address(int64_t index, int64_t side, CUaddress_mode mode, bool normalized) {
  if (index >= 0 && index < side) return index;
  if (mode == CU_TR_ADDRESS_MODE_BORDER) return -1;
  if (mode == CU_TR_ADDRESS_MODE_CLAMP || !normalized) return index < 0 ? 0 : side - 1;
  int64_t turned = (index % (2 * side) + 2 * side) % (2 * side);
  return turned < side ? turned : mode == CU_TR_ADDRESS_MODE_WRAP ? turned - side : 2 * side - 1 - turned;
}

// Each bit of `corner` says whether to go one further along an axis.
static Texel fetch(const Lookup *lookup, const Image *image, const int64_t first[3], unsigned corner) {
  int64_t at[3] = {0, 0, lookup->slice};
  for (int axis = 0; axis < lookup->axes; axis++)
    at[axis] = first[axis] + lookup->read->offset[axis] + (corner >> axis & 1);
  if (lookup->seamless) cross_edge(image->sides[0], at);
  for (int axis = 0; axis < lookup->axes; axis++) {
    CUaddress_mode mode = lookup->texture->sampling.addressMode[axis];
    at[axis] = address(at[axis], image->sides[axis], mode, lookup->normalized);
    if (at[axis] < 0) return texel_of_border(lookup->texture);
  }
  return texel_at(lookup->thread, lookup->texture, image, at);
}

static double in_texels(const Lookup *lookup, const Image *image, int axis) {
  return (double)lookup->at[axis] * (lookup->normalized ? image->sides[axis] : 1);
}

// The first of the texels around the point, and the weight of the second along each axis.
static void surround(const Lookup *lookup, const Image *image, int64_t first[3], int weights[3]) {
  for (int axis = 0; axis < lookup->axes; axis++) {
    int64_t steps = whole_part((in_texels(lookup, image, axis) - 0.5) * STEPS + 0.5);
    weights[axis] = steps & (STEPS - 1);
    first[axis] = (steps - weights[axis]) / STEPS;
  }
}

static Texel nearest(const Lookup *lookup, const Image *image) {
  int64_t at[3];
  for (int axis = 0; axis < lookup->axes; axis++) at[axis] = whole_part(in_texels(lookup, image, axis));
  return fetch(lookup, image, at, 0);
}

static Texel blend(const Lookup *lookup, const Image *image) {
  int64_t first[3];
  int weights[3];
  double sums[4] = {0};
  surround(lookup, image, first, weights);
  for (unsigned corner = 0; corner < 1u << lookup->axes; corner++) {
    double weight = 1;
    for (int axis = 0; axis < lookup->axes; axis++)
      weight *= (double)(corner >> axis & 1 ? weights[axis] : STEPS - weights[axis]) / STEPS;
    if (!weight) continue;
    Texel texel = fetch(lookup, image, first, corner);
    for (int channel = 0; channel < 4; channel++) sums[channel] += weight * texel.real[channel];
  }
  return (Texel){{sums[0], sums[1], sums[2], sums[3]}};
}

static Texel gather(const Lookup *lookup, const Image *image) {
  static const unsigned corners[] = {2, 3, 1, 0};
  int64_t first[3];
  int weights[3];
  Texel gathered;
  surround(lookup, image, first, weights);
  for (int i = 0; i < 4; i++)
    gathered.bits[i] = fetch(lookup, image, first, corners[i]).bits[lookup->read->channel];
  return gathered;
}

static Texel sample_level(const Lookup *lookup, unsigned level) {
  const Texture *texture = lookup->texture;
  bool blends = texture->sampling.filterMode == CU_TR_FILTER_MODE_LINEAR && texture_gives_reals(texture);
  return (lookup->read->gathers ? gather : blends ? blend : nearest)(lookup, &texture->levels[level]);
}

static float choose_level(const Lookup *lookup) {
  const CUDA_TEXTURE_DESC *sampling = &lookup->texture->sampling;
  float level = lookup->read->level;
  if (lookup->read->has_gradients) {
    float lengths[2] = {0};
    for (int i = 0; i < 2; i++)
      for (int axis = 0; axis < lookup->axes; axis++)
        lengths[i] =
            hypotf(lengths[i], lookup->read->gradients[i][axis] * lookup->texture->levels->sides[axis]);
    level = log2f(fmaxf(lengths[0], lengths[1]));
  }
  level = fminf(fmaxf(level + sampling->mipmapLevelBias, sampling->minMipmapLevelClamp),
                sampling->maxMipmapLevelClamp);
  return fminf(fmaxf(level, 0), lookup->texture->level_count - 1);
}

static Texel sample(const Lookup *lookup) {
  const Texture *texture = lookup->texture;
  if (texture->level_count == 1) return sample_level(lookup, 0);
  int steps = choose_level(lookup) * STEPS;
  if (texture->sampling.mipmapFilterMode != CU_TR_FILTER_MODE_LINEAR || !texture_gives_reals(texture) ||
      steps % STEPS == 0 || lookup->read->gathers)
    return sample_level(lookup, (steps + STEPS / 2) / STEPS);
  Texel finer = sample_level(lookup, steps / STEPS), coarser = sample_level(lookup, steps / STEPS + 1);
  double weight = (double)(steps % STEPS) / STEPS;
  for (int channel = 0; channel < 4; channel++)
    finer.real[channel] = (1 - weight) * finer.real[channel] + weight * coarser.real[channel];
  return finer;
}

// Outside the image it is zero.
static Texel fetch_by_index(const Lookup *lookup) {
  const Texture *texture = lookup->texture;
  const Image *image =
      &texture->levels[(unsigned)fminf(fmaxf(lookup->read->level, 0), texture->level_count - 1)];
  int64_t at[3] = {0, 0, lookup->slice};
  for (int axis = 0; axis < lookup->axes; axis++) {
    at[axis] = lookup->read->has_indices ? lookup->read->indices[axis] : whole_part(lookup->at[axis]);
    at[axis] += lookup->read->offset[axis];
    if (at[axis] < 0 || at[axis] >= image->sides[axis]) return (Texel){0};
  }
  return texel_at(lookup->thread, texture, image, at);
}

void texture_read(Thread *thread, const TextureRead *read, uint32_t result[4]) {
  const Texture *texture = texture_for(thread, read->handle, false);
  unsigned flags = texture->sampling.flags;
  Lookup lookup = {thread, texture, read, read->axes,
                   .normalized = flags & TEXTURE_NORMALIZED_COORDINATES || texture->is_mipmapped};
  memcpy(lookup.at, read->at, sizeof lookup.at);
  int64_t slices = texture->flags & (ARRAY_LAYERED | ARRAY_CUBEMAP) ? texture->levels->sides[2] : 1;
  if (read->is_cube && texture->flags & ARRAY_CUBEMAP) {
    lookup.axes = 2;
    lookup.normalized = true;
    lookup.seamless = flags & TEXTURE_SEAMLESS_CUBEMAP;
    lookup.slice =
        MIN(read->layer, slices / CUBE_FACES - 1) * CUBE_FACES + project_on_cube(read->at, lookup.at);
  } else {
    lookup.slice = MIN(read->layer, slices - 1);
  }
  // A GPU reads a line as the upper edge of one row, so a border blends into all of it.
  if (lookup.axes == 1) lookup.axes = 2, lookup.at[1] = 0;
  Texel texel = read->has_indices || texture->is_linear ? fetch_by_index(&lookup) : sample(&lookup);
  memcpy(result, &texel, sizeof texel);
}
