// The driver API alone: contexts, modules from a file and from memory, both ways of passing parameters.
// Runs three ways.
#include <cuda.h>

#include <fstream>
#include <sstream>
#include <string>

#include "check.h"

struct Span {
  char tag;
  CUdeviceptr values;
  short count;
};

int main(int, char **arguments) {
  CUdevice device;
  CUcontext context, primary, current;
  CUdeviceptr values;
  int count;
  EXPECT_STATUS(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  EXPECT_STATUS(cuMemAlloc(&values, 4), CUDA_ERROR_INVALID_CONTEXT);
  CHECK(cuCtxCreate(&context, nullptr, 0, device));
  CHECK(cuDevicePrimaryCtxRetain(&primary, device));
  CHECK(cuCtxPushCurrent(primary));
  CHECK(cuCtxPopCurrent(&current));
  EXPECT(current == primary);
  CHECK(cuCtxGetCurrent(&current));
  EXPECT(current == context);

  CUmodule from_file, from_memory, broken;
  CUfunction first, second, again;
  std::stringstream ptx;
  ptx << std::ifstream(std::string(arguments[0]) + ".ptx").rdbuf();
  CHECK(cuModuleLoad(&from_file, (std::string(arguments[0]) + ".fatbin").c_str()));
  CHECK(cuModuleLoadData(&from_memory, ptx.str().c_str()));
  EXPECT_STATUS(cuModuleLoad(&broken, "no such file"), CUDA_ERROR_FILE_NOT_FOUND);
  EXPECT_STATUS(cuModuleLoadData(&broken, ".version 8.0\n.target sm_75\n.address_size 64\nnonsense"),
                CUDA_ERROR_INVALID_PTX);
  CHECK(cuModuleGetFunction(&first, from_file, "scale"));
  CHECK(cuModuleGetFunction(&second, from_memory, "scale"));
  CHECK(cuModuleGetFunction(&again, from_file, "scale"));
  EXPECT(again == first);
  EXPECT_STATUS(cuModuleGetFunction(&again, from_file, "absent"), CUDA_ERROR_NOT_FOUND);

  int host[8];
  CHECK(cuMemAlloc(&values, sizeof host));
  CHECK(cuMemsetD32(values, 10, 8));
  CHECK(cuMemsetD16(values + 4, 20, 1));
  EXPECT_STATUS(cuMemsetD32(values + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
  struct {
    char offset;
    Span span;
    double extra;
  } packed = {1, {2, values, 7}, 4.0};
  size_t packed_size = sizeof packed;
  void *listed[] = {&packed.offset, &packed.span, &packed.extra};
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &packed_size,
                   CU_LAUNCH_PARAM_END};
  CHECK(cuLaunchKernel(first, 1, 1, 1, 32, 1, 1, 0, nullptr, listed, nullptr));
  checkpoint();
  CHECK(cuLaunchKernel(second, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra));
  CHECK(cuModuleUnload(from_file));
  checkpoint();

  CUdeviceptr factor, launches, start;
  size_t size;
  CHECK(cuModuleGetGlobal(&factor, &size, from_memory, "factor"));
  CHECK(cuModuleGetGlobal(&launches, nullptr, from_memory, "launches"));
  EXPECT(size == sizeof(int));
  CHECK(cuMemcpyHtoD(factor, &(count = 2), size));
  CHECK(cuLaunchKernel(second, 1, 1, 1, 32, 1, 1, 0, nullptr, listed, nullptr));
  CHECK(cuMemcpyDtoH(&count, launches, sizeof count));
  EXPECT(count == 2);

  CUresult (*download)(void *, CUdeviceptr, size_t);
  CUdriverProcAddressQueryResult found;
  CHECK(cuGetProcAddress("cuMemcpyDtoH", (void **)&download, 12000, CU_GET_PROC_ADDRESS_DEFAULT, &found));
  CHECK(download(host, values, sizeof host));
  EXPECT(host[0] == 55 && host[1] == 75 && host[6] == 55 && host[7] == 10);
  CHECK(cuGetProcAddress("cuNoSuchCall", (void **)&download, 12000, CU_GET_PROC_ADDRESS_DEFAULT, &found));
  EXPECT(!download && found == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  CHECK(cuMemGetAddressRange(&start, &size, values + 5));
  EXPECT(start == values && size == sizeof host);

  CHECK(cuCtxDestroy(context));
  CHECK(cuCtxSetCurrent(primary));
  checkpoint();
  EXPECT_STATUS(cuMemFree(values), CUDA_ERROR_INVALID_VALUE);
  CHECK(cuDevicePrimaryCtxRelease(device));
  puts("ok");
}
