// The calls that make, describe and copy arrays, in both APIs, and the errors that bad ones give.
// Runs three ways.
// nvcc: -Wno-deprecated-declarations
#include <cuda.h>

#include <cstring>
#include <numeric>

#include "check.h"
#include "shown.h"

constexpr int WIDTH = 16, HEIGHT = 8, COUNT = WIDTH * HEIGHT, ROW = WIDTH * sizeof(int);
constexpr auto UP = cudaMemcpyHostToDevice, DOWN = cudaMemcpyDeviceToHost;
static const cudaChannelFormatDesc INTS = {32, 0, 0, 0, cudaChannelFormatKindSigned};
static int numbers[COUNT], found[COUNT];

static void show_array(cudaArray_t array) {
  cudaChannelFormatDesc format;
  cudaExtent extent;
  unsigned flags;
  CUDA_ARRAY3D_DESCRIPTOR shape;
  CUDA_ARRAY_DESCRIPTOR flat;
  CHECK(cudaArrayGetInfo(&format, &extent, &flags, array));
  CHECK(cuArray3DGetDescriptor(&shape, (CUarray)array));
  printf("  %zu x %zu x %zu, flags %u, bits %d %d %d %d, kind %d, format %d x %u, as 2D: %d\n", extent.width,
         extent.height, extent.depth, flags, format.x, format.y, format.z, format.w, format.f, shape.Format,
         shape.NumChannels, cuArrayGetDescriptor(&flat, (CUarray)array));
}

static cudaError_t make(cudaExtent extent, unsigned flags = 0, cudaChannelFormatDesc format = INTS) {
  cudaArray_t array;
  cudaError_t status = cudaMalloc3DArray(&array, &format, extent, flags);
  if (!status && array) show_array(array);
  if (!status) CHECK(cudaFreeArray(array));
  return status;
}

static cudaError_t make_mipmap(cudaExtent extent, unsigned levels, unsigned flags = 0) {
  cudaMipmappedArray_t mipmap;
  cudaArray_t array;
  cudaError_t status = cudaMallocMipmappedArray(&mipmap, &INTS, extent, levels, flags);
  if (status) return status;
  for (unsigned level = 0; !(status = cudaGetMipmappedArrayLevel(&array, mipmap, level)); level++)
    show_array(array);
  printf("  past the last level: %d\n", status);
  return cudaFreeMipmappedArray(mipmap);
}

static void make_all_shapes() {
  SHOW(make({5, 0, 0}));
  SHOW(make({5, 1, 1}));
  SHOW(make({5, 0, 3}, cudaArrayLayered));
  SHOW(make({5, 4, 3}, cudaArrayLayered | cudaArraySurfaceLoadStore, cudaCreateChannelDesc<uchar4>()));
  SHOW(make({4, 4, 12}, cudaArrayLayered | cudaArrayCubemap, cudaCreateChannelDescHalf2()));
  SHOW(make({5, 4, 0}, cudaArrayTextureGather, cudaCreateChannelDesc<float4>()));
  SHOW(make({5, 4, 0}, 0, cudaCreateChannelDesc<cudaChannelFormatKindSignedNormalized16X2>()));
  SHOW(make({0, 4, 0}));
  SHOW(make({5, 0, 3}));
  SHOW(make({5, 4, 0}, cudaArrayLayered));
  SHOW(make({5, 4, 6}, cudaArrayCubemap));
  SHOW(make({4, 4, 7}, cudaArrayCubemap | cudaArrayLayered));
  SHOW(make({5, 4, 3}, cudaArrayTextureGather));
  SHOW(make({5, 4, 0}, 1 << 20));
  SHOW(make({131073, 1, 0}));
  SHOW(make({16384, 16384, 16385}));
  SHOW(make({16384, 16384, 16384}));
  SHOW(make({5, 4, 0}, 0, {8, 8, 8, 0, cudaChannelFormatKindSigned}));
  SHOW(make({5, 4, 0}, 0, {8, 16, 0, 0, cudaChannelFormatKindSigned}));
  SHOW(make({5, 4, 0}, 0, {8, 0, 0, 0, cudaChannelFormatKindFloat}));
  SHOW(make({5, 4, 0}, 0, cudaCreateChannelDesc<double>()));
  SHOW(make_mipmap({9, 2, 0}, 99));
  SHOW(make_mipmap({2, 2, 5}, 99));
  SHOW(make_mipmap({2, 2, 9}, 99, cudaArrayLayered));
  SHOW(make_mipmap({8, 0, 0}, 0));
  SHOW(make_mipmap({32769, 2, 0}, 2));
  CUarray array;
  CUDA_ARRAY_DESCRIPTOR three_channels = {4, 4, CU_AD_FORMAT_FLOAT, 3},
                        no_format = {4, 4, (CUarray_format)7, 1};
  SHOW(cuArrayCreate(&array, &three_channels));
  SHOW(cuArrayCreate(&array, &no_format));
  SHOW(cuArrayCreate(&array, nullptr));
  SHOW(cuArrayDestroy(nullptr));
  SHOW(cudaFreeArray(nullptr));
  SHOW(cudaFreeMipmappedArray(nullptr));
  SHOW(cudaArrayGetInfo(nullptr, nullptr, nullptr, nullptr));
}

static void allocate_pitches() {
  CUdeviceptr address;
  void *pointer;
  size_t pitch = 7;
  cudaPitchedPtr box;
  SHOW(cuMemAllocPitch(&address, &pitch, 100, 3, 2));
  SHOW(cuMemAllocPitch(&address, &pitch, 0, 3, 4));
  SHOW(cuMemAllocPitch(&address, &pitch, 100, 0, 4));
  SHOW(cuMemAllocPitch(&address, &pitch, 1 << 30, 1 << 20, 4));
  SHOW(cudaMallocPitch(&pointer, &pitch, 1 << 30, 1 << 20));
  SHOW(cudaMallocPitch(&pointer, nullptr, 100, 3));
  SHOW(cudaMallocPitch(&pointer, &pitch, 100, 0));
  printf("  null %d, pitch %zu\n", !pointer, pitch);
  SHOW(cudaMalloc3D(&box, {100, 3, 2}));
  printf("  pitch %zu, %zu x %zu\n", box.pitch, box.xsize, box.ysize);
  SHOW(cudaMemset2D(box.ptr, 50, 0, 100, 2));
  SHOW(cudaMemset3D(box, 0, {100, 4, 2}));
  SHOW(cudaMemset3D(box, 0, {513, 3, 2}));
}

// The driver's copy of two rows from the host to the device, with one thing changed.
#define COPY_2D(change) SHOW(copy_changed<CUDA_MEMCPY2D>(device, [&](CUDA_MEMCPY2D &copy) { change; }))
#define COPY_3D(change)                                               \
  SHOW(copy_changed<CUDA_MEMCPY3D>(device, [&](CUDA_MEMCPY3D &copy) { \
    copy.Depth = 2;                                                   \
    change;                                                           \
  }))

static CUresult submit(const CUDA_MEMCPY2D &copy) { return cuMemcpy2D(&copy); }
static CUresult submit(const CUDA_MEMCPY3D &copy) { return cuMemcpy3D(&copy); }

template <typename Copy, typename Change>
static CUresult copy_changed(int *device, Change change) {
  Copy copy = {};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = numbers, copy.srcPitch = ROW;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE, copy.dstDevice = (CUdeviceptr)device, copy.dstPitch = ROW;
  copy.WidthInBytes = 32, copy.Height = 2;
  change(copy);
  return submit(copy);
}

static void copy_badly(cudaArray_t array, int *device) {
  SHOW(cudaMemcpy2D(device, 16, numbers, ROW, 32, 2, UP));
  SHOW(cudaMemcpy2D(device, 16, numbers, ROW, 32, 1, UP));
  SHOW(cudaMemcpy2D(device, ROW, numbers, 0, 32, 2, UP));
  SHOW(cudaMemcpy2D(device, 1ul << 31, numbers, ROW, 32, 2, UP));
  SHOW(cudaMemcpy2D(device, ROW, numbers, 0, 32, 0, UP));
  SHOW(cudaMemcpy2D(device, 2 * ROW, numbers, ROW, 32, HEIGHT, UP));
  SHOW(cudaMemcpy2D(nullptr, ROW, numbers, ROW, 32, 2, UP));
  SHOW(cudaMemcpy2D(found, ROW, numbers, ROW, 32, 2, UP));
  SHOW(cudaMemcpy2D(device, ROW, numbers, ROW, 32, 2, (cudaMemcpyKind)9));
  SHOW(cudaMemcpy2DToArray(array, 4, 0, numbers, ROW, ROW, 2, UP));
  SHOW(cudaMemcpy2DToArray(array, 0, 7, numbers, ROW, ROW, 2, UP));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, numbers, 16, 32, 2, UP));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, numbers, ROW, 32, 2, DOWN));
  SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, numbers, ROW, 32, 2, UP));
  SHOW(cudaMemcpyToArray(array, 4, 0, numbers, sizeof numbers, UP));
  SHOW(cuMemcpyHtoA((CUarray)array, 4, numbers, ROW));
  SHOW(cuMemcpyHtoA(nullptr, 0, numbers, ROW));
  cudaPitchedPtr host = {numbers, ROW, ROW, 2}, memory = {device, ROW, ROW, 2};
  auto copy_3d = [](cudaMemcpy3DParms copy) { return cudaMemcpy3D(&copy); };
  SHOW(cudaMemcpy3D(nullptr));
  SHOW(copy_3d({nullptr, {}, host, array, {}, memory, {4, 2, 1}, UP}));
  SHOW(copy_3d({nullptr, {}, host, nullptr, {}, {}, {4, 2, 1}, UP}));
  SHOW(copy_3d({nullptr, {}, host, array, {}, {}, {4, 2, 2}, UP}));
  SHOW(copy_3d({nullptr, {}, host, array, {}, {}, {4, 2, 0}, UP}));
  SHOW(copy_3d({nullptr, {}, host, nullptr, {}, memory, {ROW + 1, 2, 1}, UP}));
  SHOW(copy_3d({nullptr, {}, host, nullptr, {}, memory, {4, 3, 1}, UP}));
  SHOW(copy_3d({nullptr, {}, host, nullptr, {}, memory, {4, 3, 2}, UP}));
  SHOW(copy_3d({nullptr, {}, host, nullptr, {ROW - 2, 0, 0}, memory, {4, 2, 1}, UP}));
  SHOW(copy_3d({nullptr, {}, host, nullptr, {0, 1, 0}, memory, {4, 2, 2}, UP}));
  COPY_2D(copy.dstPitch = 16);
  COPY_2D(copy.dstPitch = 0);
  COPY_2D((copy.dstPitch = 16, copy.Height = 1));
  COPY_2D(copy.dstXInBytes = 48);
  COPY_2D(copy.srcMemoryType = (CUmemorytype)0);
  COPY_2D((copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED, copy.srcDevice = (CUdeviceptr)numbers));
  COPY_2D((copy.Height = 0, copy.dstDevice = 0));
  COPY_3D(copy.srcHeight = copy.dstHeight = 0);
  COPY_3D(copy.srcHeight = copy.dstHeight = 1);
  COPY_3D((copy.srcHeight = copy.dstHeight = 2, copy.srcLOD = 1));
  CHECK(cudaDeviceSynchronize());
}

static bool found_numbers(int first, int count) {
  CHECK(cudaDeviceSynchronize());
  bool same = !memcmp(found, numbers + first, count * sizeof(int));
  memset(found, 0, sizeof found);
  return same;
}

int main() {
  cudaArray_t flat, narrow, line, other_line;
  int *device;
  std::iota(numbers, numbers + COUNT, 1000);
  CHECK(cudaMalloc(&device, sizeof numbers));
  CHECK(cudaMallocArray(&flat, &INTS, WIDTH, HEIGHT));
  CHECK(cudaMallocArray(&narrow, &INTS, 5, 30));
  CHECK(cudaMallocArray(&line, &INTS, COUNT));
  CHECK(cudaMallocArray(&other_line, &INTS, COUNT));
  make_all_shapes();
  allocate_pitches();
  copy_badly(flat, device);

  CHECK(cudaMemcpyToArray(flat, 12, 1, numbers, 100 * sizeof(int), UP));
  CHECK(cudaMemcpyArrayToArray(narrow, 8, 2, flat, 16, 1, 90 * sizeof(int)));
  CHECK(cuMemcpyHtoA((CUarray)line, 8, numbers, 400));
  CHECK(cuMemcpyAtoA((CUarray)other_line, 4, (CUarray)line, 12, 360));
  checkpoint();
  CHECK(cudaMemcpyFromArrayAsync(found, narrow, 12, 2, 80 * sizeof(int), DOWN));
  EXPECT(found_numbers(2, 80));
  CHECK(cuMemcpyAtoD((CUdeviceptr)device, (CUarray)other_line, 8, 320));
  CHECK(cuMemcpyDtoA((CUarray)line, 0, (CUdeviceptr)device, 320));
  CHECK(cuMemcpyAtoH(found, (CUarray)line, 4, 300));
  EXPECT(found_numbers(3, 75));
  CHECK(cudaMemcpy2DToArrayAsync(flat, 0, 0, numbers, ROW, ROW, HEIGHT, UP));
  CHECK(cudaMemcpy2DArrayToArray(narrow, 4, 3, flat, 8, 1, 16, 2));
  CHECK(cudaMemcpy2DFromArray(found, ROW, narrow, 4, 3, 16, 2, DOWN));
  EXPECT(found[WIDTH + 3] == numbers[2 * WIDTH + 5] && found[4] == 0 && found_numbers(WIDTH + 2, 4));
  puts("ok");
}
