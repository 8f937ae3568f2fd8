// The driver's contexts, their stacks, and the runtime on top of them. It prints what each call gives.
// Runs three ways.
#include <cuda.h>
#include <cudaProfiler.h>
#include <cuda_profiler_api.h>

#include <cstring>
#include <thread>

#include "check.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma nv_diag_suppress 1444
#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

__global__ void store(int *place, int value) { *place = value; }

CUcontext current() {
  CUcontext context;
  CHECK(cuCtxGetCurrent(&context));
  return context;
}

void without_a_context() {
  CUdevice device;
  CUcontext context;
  int value;
  SHOW(cuDeviceGetCount(&value));
  SHOW(cuCtxGetCurrent(&context));
  CHECK(cuInit(0));
  SHOW(cuCtxGetDevice(&device));
  SHOW(cuCtxPopCurrent(&context));
  SHOW(cuCtxPushCurrent(NULL));
  SHOW(cuCtxAttach(&context, 0));
  SHOW(cuCtxSetFlags(0));
  SHOW(cuProfilerStart());
  SHOW(cuDevicePrimaryCtxRelease(0));
  SHOW(cuCtxCreate(&context, NULL, 0, 1));
  SHOW(cuCtxCreate(&context, NULL, 1 << 20, 0));
  SHOW(cuCtxCreate(&context, NULL, CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD, 0));
  EXPECT(!current());
}

void device_facts() {
  CUdevice device = -1;
  CUdevprop properties;
  char id[32], luid[8];
  unsigned mask;
  int value;
  CHECK(cuDeviceGetProperties(&properties, 0));
  EXPECT(properties.SIMDWidth == 32 && properties.maxThreadsDim[2] == 64 &&
         properties.maxGridSize[1] == 65535);
  CHECK(cuDeviceGetPCIBusId(id, sizeof id, 0));
  CHECK(cuDeviceGetByPCIBusId(&device, id));
  EXPECT(device == 0);
  SHOW(cuDeviceGetByPCIBusId(&device, "0fff:fe:1f.0"));
  SHOW(cuDeviceGetByPCIBusId(&device, "nonsense"));
  SHOW(cuDeviceGetLuid(luid, &mask, 0));
  SHOW(cuDeviceGetP2PAttribute(&value, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 0));
  SHOW(cuDeviceCanAccessPeer(&value, 0, 0));
  SHOW(value);
  SHOW(cuDeviceCanAccessPeer(&value, 0, 1));
}

void stacks() {
  CUcontext lower, upper, popped;
  unsigned long long lower_id, upper_id;
  unsigned flags;
  CUdeviceptr memory;
  CHECK(cuCtxCreate(&lower, NULL, CU_CTX_SCHED_YIELD, 0));
  CHECK(cuCtxCreate(&upper, NULL, 0, 0));
  CHECK(cuCtxGetId(lower, &lower_id));
  CHECK(cuCtxGetId(NULL, &upper_id));
  EXPECT(lower_id != upper_id && current() == upper);
  CHECK(cuMemAlloc(&memory, sizeof(int)));
  SHOW(cuCtxEnablePeerAccess(lower, 0));
  SHOW(cuCtxEnablePeerAccess(upper, 0));
  SHOW(cuCtxDisablePeerAccess(lower));
  std::thread([&] {
    EXPECT(!current());
    CHECK(cuCtxPushCurrent(upper));
    store<<<1, 1>>>((int *)memory, 7);
    CHECK(cudaDeviceSynchronize());
    CHECK(cuCtxPushCurrent(lower));
  }).join();
  checkpoint();

  int found;
  CHECK(cuMemcpyDtoH(&found, memory, sizeof found));
  EXPECT(found == 7 && current() == upper);
  CHECK(cuCtxAttach(&popped, 0));
  EXPECT(popped == upper);
  SHOW(cuCtxAttach(&popped, 1));
  SHOW(cuCtxDetach(lower));
  CHECK(cuCtxDetach(upper));
  EXPECT(current() == upper);
  CHECK(cuCtxDetach(upper));
  EXPECT(current() == lower);
  SHOW(cuMemFree(memory));

  CHECK(cuCtxGetFlags(&flags));
  SHOW(flags);
  SHOW(cuCtxSetFlags(CU_CTX_SCHED_BLOCKING_SYNC));
  CHECK(cuCtxGetFlags(&flags));
  SHOW(flags);
  CHECK(cudaGetDeviceFlags(&flags));
  SHOW(flags);
  for (int depth = 0; depth < 200; depth++) CHECK(cuCtxPushCurrent(lower));
  for (int depth = 0; depth < 200; depth++) CHECK(cuCtxPopCurrent(&popped));
  std::thread([&] { CHECK(cuCtxDestroy(lower)); }).join();
  SHOW(cuCtxSynchronize());
  SHOW(cuCtxPopCurrent(&popped));
  EXPECT(!current());
}

void primary_context() {
  CUcontext primary, again;
  unsigned long long first_id, second_id;
  unsigned flags;
  int active;
  CHECK(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_SPIN));
  CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
  CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  SHOW(flags);
  EXPECT(active && !current());
  CHECK(cuCtxPushCurrent(primary));
  CHECK(cuCtxGetId(primary, &first_id));
  SHOW(cuCtxDestroy(primary));
  CHECK(cuDevicePrimaryCtxRelease(0));
  CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  SHOW(flags);
  SHOW(active);
  SHOW(current() == primary);
  SHOW(cuCtxSynchronize());
  SHOW(cuCtxPushCurrent(primary));
  while (current()) CHECK(cuCtxPopCurrent(&again));
  CHECK(cuDevicePrimaryCtxRetain(&again, 0));
  CHECK(cuCtxGetId(again, &second_id));
  SHOW(again == primary);
  SHOW(first_id == second_id);
  CHECK(cuDevicePrimaryCtxRelease(0));
}

void runtime() {
  cudaDeviceProp wanted = {};
  cudaSharedMemConfig banks;
  unsigned flags;
  int device = -1, active, devices[] = {0, 0};
  wanted.major = 7;
  CHECK(cudaChooseDevice(&device, &wanted));
  EXPECT(device == 0);
  SHOW(cudaSetValidDevices(devices, 1));
  SHOW(cudaSetValidDevices(devices, 2));
  SHOW(cudaSetValidDevices(&(device = 1), 1));
  SHOW(cudaInitDevice(1, 0, 0));
  CHECK(cudaInitDevice(0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
  CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  SHOW(flags);
  SHOW(active);
  SHOW(current() != NULL);
  SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
  CHECK(cudaGetDeviceFlags(&flags));
  SHOW(flags);
  SHOW(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
  SHOW(cudaDeviceEnablePeerAccess(0, 0));
  SHOW(cudaDeviceEnablePeerAccess(1, 0));
  SHOW(cudaDeviceDisablePeerAccess(0));
  SHOW(cudaProfilerStart());
  SHOW(cudaProfilerStop());
  SHOW(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte));
  CHECK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  checkpoint();
  CHECK(cudaDeviceGetSharedMemConfig(&banks));
  SHOW(banks);
  SHOW(cudaCtxResetPersistingL2Cache());

  EXPECT_STATUS(cudaSetDevice(-1), cudaErrorInvalidDevice);
  std::thread([] {
    CHECK(cudaPeekAtLastError());
    EXPECT_STATUS(cudaGetDevice(NULL), cudaErrorInvalidValue);
  }).join();
  EXPECT_STATUS(cudaGetLastError(), cudaErrorInvalidDevice);
  CHECK(cudaDeviceReset());
  CHECK(cudaGetDeviceFlags(&flags));
  SHOW(flags);
}

int main() {
  without_a_context();
  device_facts();
  stacks();
  primary_context();
  runtime();
  puts("ok");
}
