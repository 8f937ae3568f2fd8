// Texture and surface objects. A handle is a place in one table, from 1, as on a GPU.
#pragma once

#include "arrays.h"

// One level of a texture.
typedef struct {
  uint8_t *bytes;
  int64_t sides[3];  // in texels; the last counts layers and faces too
  uint64_t pitch;
} Image;

typedef struct {
  bool is_surface, is_mipmapped;
  bool is_linear;     // read by index alone
  bool is_addressed;  // it lies in memory that kernels address, and that may be gone
  unsigned flags;     // of its array
  CUarray arrays;     // one for each level
  ChannelFormat format;
  unsigned channels, level_count;
  CUDA_TEXTURE_DESC sampling;
  CUDA_RESOURCE_VIEW_DESC view;
  Image levels[];
} Texture;

// For a running kernel. Fails the thread if there is none, or if its array is gone.
const Texture *texture_for(Thread *thread, uint64_t handle, bool is_surface);
// As a job in the queue, before the array goes.
void textures_forget(CUarray array);

void texture_read(Thread *thread, const TextureRead *read, uint32_t texel[4]);
uint32_t texture_query(Thread *thread, uint64_t handle, bool is_surface, TextureQuery query, uint32_t level);
uint8_t *surface_locate(Thread *thread, uint64_t handle, const int32_t at[3], uint32_t size,
                        Boundary boundary);
