// Textures of every shape, read in every manner, and surfaces.
// Runs three ways.
#include <cuda_fp16.h>

#include <vector>

#include "check.h"

using Texture = cudaTextureObject_t;

enum Read { FETCH, LINE, FLAT, SOLID, LINES, FLATS, CUBE, CUBES, LEVEL, GRADIENT, GATHER, INTEGERS };

// One kernel, since each costs the CPU device a compilation.
__global__ void read_texel(Read read, Texture texture, float4 at, float4 *out) {
  if (read == FETCH) *out = tex1Dfetch<float4>(texture, at.x);
  if (read == LINE) *out = tex1D<float4>(texture, at.x);
  if (read == FLAT) *out = tex2D<float4>(texture, at.x, at.y);
  if (read == SOLID) *out = tex3D<float4>(texture, at.x, at.y, at.z);
  if (read == LINES) *out = tex1DLayered<float4>(texture, at.x, at.y);
  if (read == FLATS) *out = tex2DLayered<float4>(texture, at.x, at.y, at.z);
  if (read == CUBE) *out = texCubemap<float4>(texture, at.x, at.y, at.z);
  if (read == CUBES) *out = texCubemapLayered<float4>(texture, at.x, at.y, at.z, at.w);
  if (read == LEVEL) *out = tex2DLod<float4>(texture, at.x, at.y, at.z);
  if (read == GRADIENT) *out = tex2DGrad<float4>(texture, at.x, at.y, {at.z, 0}, {0, at.w});
  if (read == GATHER) *out = tex2Dgather<float4>(texture, at.x, at.y, 0);
  if (read == INTEGERS) {
    int4 texel = tex2D<int4>(texture, at.x, at.y);
    *out = make_float4(texel.x, texel.y, texel.z, texel.w);
  }
}

__global__ void use_surfaces(cudaSurfaceObject_t flat, cudaSurfaceObject_t solid, cudaSurfaceObject_t layers,
                             float4 *out) {
  surf2Dwrite(surf2Dread<float>(flat, 4, 1) + 100, flat, 8, 2);
  surf2Dwrite(-1.0f, flat, 16, 0, cudaBoundaryModeZero);
  surf3Dwrite(77.0f, solid, 4, 9, 1, cudaBoundaryModeClamp);
  surf2DLayeredwrite(make_float2(55, 66), layers, 8, 1, 2);
  *out = make_float4(surf2Dread<float>(flat, 40, -3, cudaBoundaryModeClamp),
                     surf2Dread<float>(flat, 0, 4, cudaBoundaryModeZero), surf3Dread<float>(solid, 12, 1, 2),
                     surf2DLayeredread<float>(layers, 4, 0, 1));
}

__global__ void measure(Texture texture, float4 *out) {
  unsigned width, height, depth;
  asm("txq.width.b32 %0, [%3]; txq.height.b32 %1, [%3]; txq.depth.b32 %2, [%3];"
      : "=r"(width), "=r"(height), "=r"(depth)
      : "l"(texture));
  *out = make_float4(width, height, depth, 0);
}

static const cudaChannelFormatDesc FLOATS = {32, 0, 0, 0, cudaChannelFormatKindFloat};
static float4 *out;

static float4 result() {
  float4 texel;
  CHECK(cudaMemcpy(&texel, out, sizeof texel, cudaMemcpyDeviceToHost));
  return texel;
}

static void show(const char *title, Read read, Texture texture, std::vector<float4> points,
                 int channels = 1) {
  printf("%s:", title);
  for (float4 at : points) {
    read_texel<<<1, 1>>>(read, texture, at, out);
    float4 texel = result();
    for (int channel = 0; channel < channels; channel++)
      printf("%s%.5g", channel ? "," : " ", (&texel.x)[channel]);
  }
  puts("");
}

static void upload(cudaArray_t array, const void *bytes, size_t element_size) {
  cudaExtent extent;
  CHECK(cudaArrayGetInfo(nullptr, &extent, nullptr, array));
  extent = {extent.width, extent.height ?: 1, extent.depth ?: 1};
  cudaMemcpy3DParms copy = {nullptr,
                            {},
                            {(void *)bytes, extent.width * element_size, 0, extent.height},
                            array,
                            {},
                            {},
                            extent,
                            cudaMemcpyHostToDevice};
  CHECK(cudaMemcpy3D(&copy));
}

static std::vector<float> ramp(float first) {
  std::vector<float> values(512);
  for (float &value : values) value = first++;
  return values;
}

static cudaResourceDesc array_of(cudaExtent extent, unsigned flags = 0, cudaChannelFormatDesc format = FLOATS,
                                 const void *bytes = nullptr) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  CHECK(cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags));
  upload(resource.res.array.array, bytes ? bytes : ramp(1).data(),
         (format.x + format.y + format.z + format.w) / 8);
  return resource;
}

static cudaTextureDesc manner(cudaTextureAddressMode mode, bool blends = false, bool normalized = false) {
  cudaTextureDesc sampling = {{mode, mode, mode}, blends ? cudaFilterModeLinear : cudaFilterModePoint};
  sampling.normalizedCoords = normalized;
  sampling.borderColor[0] = -8;
  return sampling;
}

static Texture texture_of(cudaResourceDesc resource, cudaTextureDesc sampling,
                          cudaResourceViewDesc *view = nullptr) {
  Texture texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, view));
  return texture;
}

static const cudaTextureDesc NEAREST = manner(cudaAddressModeClamp),
                             BLENDED = manner(cudaAddressModeClamp, true);

static void read_formats() {
  const unsigned char bytes[] = {0, 51, 255, 128, 0x00, 0x3c, 0x00, 0xc1};
  cudaTextureDesc fractions = NEAREST;
  fractions.readMode = cudaReadModeNormalizedFloat;
  auto pair = [&](cudaChannelFormatDesc format) { return array_of({2, 1, 0}, 0, format, bytes); };
  cudaResourceDesc colours = pair(cudaCreateChannelDesc<uchar4>()),
                   shorts = pair(cudaCreateChannelDesc<short2>());
  show("bytes", INTEGERS, texture_of(colours, NEAREST), {{0, 0}}, 4);
  show("bytes as fractions", FLAT, texture_of(colours, fractions), {{0, 0}}, 4);
  show("signed bytes as fractions", FLAT, texture_of(pair(cudaCreateChannelDesc<char4>()), fractions),
       {{0, 0}}, 4);
  show("shorts", INTEGERS, texture_of(shorts, NEAREST), {{0, 0}}, 4);
  show("shorts as fractions", FLAT, texture_of(shorts, fractions), {{0, 0}}, 4);
  show("halves", FLAT, texture_of(pair(cudaCreateChannelDescHalf2()), NEAREST), {{1, 0}}, 4);
  cudaResourceViewDesc view = {cudaResViewFormatUnsignedShort2, 2, 1, 0};
  show("bytes viewed as shorts", INTEGERS, texture_of(colours, NEAREST, &view), {{0, 0}}, 2);
}

static Texture line_over(float *memory) {
  cudaResourceDesc linear = {cudaResourceTypeLinear};
  linear.res.linear = {memory, FLOATS, 40};
  Texture line = texture_of(linear, NEAREST);
  CHECK(cudaMemcpy(memory, ramp(1).data(), 2048, cudaMemcpyDefault));
  return line;
}

static float fetch(Texture line, float index) {
  read_texel<<<1, 1>>>(FETCH, line, {index}, out);
  return result().x;
}

static void read_memory() {
  float *device, *pinned, *managed;
  CHECK(cudaMalloc(&device, 2048));
  CHECK(cudaMallocHost(&pinned, 2048));
  CHECK(cudaMallocManaged(&managed, 2048));
  Texture line = line_over(device), pinned_line = line_over(pinned), managed_line = line_over(managed);
  CHECK(cudaDeviceSynchronize());
  cudaResourceDesc pitched = {cudaResourceTypePitch2D};
  pitched.res.pitch2D = {device, FLOATS, 5, 3, 64};
  Texture rows = texture_of(pitched, BLENDED);
  checkpoint();
  pinned[9] = 90, managed[9] = 900;
  EXPECT(fetch(pinned_line, 9) == 90 && fetch(managed_line, 9) == 900 && fetch(managed_line, 1) == 2);
  show("linear", FETCH, line, {{-1}, {0}, {9}, {10}});
  show("pitched", FLAT, rows, {{0.5, 0.5}, {2, 2}, {9, 9}});
}

static void read_levels() {
  cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
  CHECK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &FLOATS, {8, 8, 0}, 4));
  for (int level = 0; level < 4; level++) {
    cudaArray_t array;
    CHECK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
    upload(array, ramp(100 * level).data(), sizeof(float));
  }
  cudaTextureDesc sampling = manner(cudaAddressModeClamp, false, true);
  Texture finest = texture_of(resource, sampling);
  sampling.maxMipmapLevelClamp = 9;
  cudaResourceViewDesc view = {cudaResViewFormatFloat1, 8, 8, 0, 1, 2};
  Texture stepped = texture_of(resource, sampling), viewed = texture_of(resource, sampling, &view);
  sampling.mipmapFilterMode = cudaFilterModeLinear;
  sampling.disableTrilinearOptimization = 1;
  Texture blended = texture_of(resource, sampling);
  checkpoint();
  std::vector<float4> points = {
      {0.3, 0.6, 0}, {0.3, 0.6, 0.25}, {0.3, 0.6, 1}, {0.3, 0.6, 1.75}, {0.3, 0.6, 7}};
  show("finest level", LEVEL, finest, points);
  show("nearest level", LEVEL, stepped, points);
  show("viewed levels", LEVEL, viewed, points);
  show("blended levels", LEVEL, blended, points);
  show("gradients", GRADIENT, stepped,
       {{0.3, 0.6, 0.125, 0.125}, {0.3, 0.6, 0.5, 0.5}, {0.3, 0.6, 0.01, 0.25}});
}

int main() {
  CHECK(cudaMalloc(&out, sizeof *out));
  unsigned writable = cudaArraySurfaceLoadStore;
  cudaResourceDesc line = array_of({4, 0, 0}), flat = array_of({4, 4, 0}, writable | cudaArrayTextureGather),
                   solid = array_of({4, 3, 3}, writable),
                   layers = array_of({4, 2, 3}, writable | cudaArrayLayered);
  Texture flat_texture = texture_of(flat, NEAREST), solid_texture = texture_of(solid, BLENDED);
  cudaSurfaceObject_t surfaces[3];
  CHECK(cudaCreateSurfaceObject(&surfaces[0], &flat));
  CHECK(cudaCreateSurfaceObject(&surfaces[1], &solid));
  CHECK(cudaCreateSurfaceObject(&surfaces[2], &layers));
  read_memory();

  for (int mode = 0; mode < 4; mode++)
    for (int way = 0; way < 4; way++) {
      bool blends = way & 1, normalized = way & 2;
      std::vector<float4> points;
      for (float x : {-5.25f, -1.0f, -0.25f, 0.0f, 1.0f, 1.75f, 3.75f, 4.0f, 5.5f, 9.0f})
        points.push_back({normalized ? x / 4 : x});
      printf("mode %d, blends %d, normalised %d, ", mode, blends, normalized);
      show("line", LINE, texture_of(line, manner((cudaTextureAddressMode)mode, blends, normalized)), points);
    }
  show("eight bits of weight", LINE, texture_of(line, BLENDED), {{0.501}, {0.503}, {0.8}, {1.499}});
  show("flat", FLAT, texture_of(flat, BLENDED), {{1, 1}, {2.25, 0.75}, {9, 3}});
  show("solid", SOLID, solid_texture, {{1, 1, 1}, {2.25, 0.5, 2}, {9, 9, 9}});
  show("gathered", GATHER, flat_texture, {{1, 2}, {4.2, 0.1}}, 4);
  show("lines", LINES, texture_of(array_of({4, 0, 3}, cudaArrayLayered), BLENDED),
       {{1, 0}, {2.5, 2}, {0, 7}});
  std::vector<float4> directions = {{1, .3, .6},  {-1, .3, .6},   {.3, 1, .6},
                                    {.3, -1, .6}, {.3, .6, 1, 1}, {.3, .6, -2, 1}};
  cudaTextureDesc around = manner(cudaAddressModeClamp, false, true);
  show("cube", CUBE, texture_of(array_of({4, 4, 6}, cudaArrayCubemap), around), directions);
  cudaResourceDesc cubes = array_of({4, 4, 12}, cudaArrayCubemap | cudaArrayLayered);
  show("cubes", CUBES, texture_of(cubes, around), directions);
  around.filterMode = cudaFilterModeLinear;
  show("edge", CUBES, texture_of(cubes, around), {{1, .25, .875}});
  around.seamlessCubemap = 1;
  show("seamless edge", CUBES, texture_of(cubes, around), {{1, .25, .875}});
  read_formats();

  use_surfaces<<<1, 1>>>(surfaces[0], surfaces[1], surfaces[2], out);
  float4 loaded = result();
  printf("loaded: %g %g %g %g\n", loaded.x, loaded.y, loaded.z, loaded.w);
  read_levels();
  show("stored flat", FLAT, flat_texture, {{2, 2}, {3, 0}, {0, 1}});
  show("stored solid", SOLID, solid_texture, {{1.5, 2.5, 1.5}});
  show("stored layers", FLATS, texture_of(layers, NEAREST), {{1, 1, 2}, {2, 1, 2}, {3, 1, 2}});
  measure<<<1, 1>>>(solid_texture, out);
  float4 sides = result();
  EXPECT(sides.x == 4 && sides.y == 3 && sides.z == 3);
  puts("ok");
}
