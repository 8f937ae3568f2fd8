// CUDA 12's calls about textures and surfaces. Its descriptions are the heads of 13's, which added padding.
#include <string.h>

#include "cudart_12_abi.h"
#include "runtime/runtime.h"

// A longer copy, which lives until the caller's block ends. Null stays null.
#define WIDENED(type, given) ((given) ? memcpy(&(type){0}, (given), sizeof *(given)) : NULL)

cudaError_t cuda12_cudaCreateTextureObject(cudaTextureObject_t *texture, const cudaResourceDesc_12 *resource,
                                           const cudaTextureDesc *sampling,
                                           const cudaResourceViewDesc_12 *view) {
  return cudaCreateTextureObject(texture, WIDENED(cudaResourceDesc, resource), sampling,
                                 WIDENED(cudaResourceViewDesc, view));
}

cudaError_t cuda12_cudaCreateSurfaceObject(cudaSurfaceObject_t *surface,
                                           const cudaResourceDesc_12 *resource) {
  return cudaCreateSurfaceObject(surface, WIDENED(cudaResourceDesc, resource));
}

cudaError_t cuda12_cudaGetTextureObjectResourceDesc(cudaResourceDesc_12 *resource,
                                                    cudaTextureObject_t texture) {
  cudaResourceDesc found;
  REQUIRE(cudaGetTextureObjectResourceDesc(resource ? &found : NULL, texture));
  memcpy(resource, &found, sizeof *resource);
  return cudaSuccess;
}

cudaError_t cuda12_cudaGetTextureObjectResourceViewDesc(cudaResourceViewDesc_12 *view,
                                                        cudaTextureObject_t texture) {
  cudaResourceViewDesc found;
  REQUIRE(cudaGetTextureObjectResourceViewDesc(view ? &found : NULL, texture));
  memcpy(view, &found, sizeof *view);
  return cudaSuccess;
}

cudaError_t cuda12_cudaGetSurfaceObjectResourceDesc(cudaResourceDesc_12 *resource,
                                                    cudaSurfaceObject_t surface) {
  cudaResourceDesc found;
  REQUIRE(cudaGetSurfaceObjectResourceDesc(resource ? &found : NULL, surface));
  memcpy(resource, &found, sizeof *resource);
  return cudaSuccess;
}
