// Earlier versions of calls about devices and contexts. CUDA 12's headers lead to some, and programs that
// load the driver by hand often ask for the plain names.
#include <limits.h>

#include "private.h"
#include "records.h"

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceTotalMem(unsigned *bytes, CUdevice device) {
  size_t total;
  TRY(cuDeviceTotalMem_v2(bytes ? &total : NULL, device));
  *bytes = total < UINT_MAX ? total : UINT_MAX;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetProperties(CUdevprop *properties, CUdevice device) {
  if (!properties) return CUDA_ERROR_INVALID_VALUE;
#define READ(field, attribute) \
  TRY(cuDeviceGetAttribute(&properties->field, CU_DEVICE_ATTRIBUTE_##attribute, device))
  READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
  for (int axis = 0; axis < 3; axis++) {
    READ(maxThreadsDim[axis], MAX_BLOCK_DIM_X + axis);
    READ(maxGridSize[axis], MAX_GRID_DIM_X + axis);
  }
  READ(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
  READ(totalConstantMemory, TOTAL_CONSTANT_MEMORY);
  READ(SIMDWidth, WARP_SIZE);
  READ(memPitch, MAX_PITCH);
  READ(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
  READ(clockRate, CLOCK_RATE);
  READ(textureAlign, TEXTURE_ALIGNMENT);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return cuDevicePrimaryCtxRelease_v2(device); }

CUresult cuDevicePrimaryCtxReset(CUdevice device) { return cuDevicePrimaryCtxReset_v2(device); }

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  unsigned before;
  int active;
  TRY(cuDevicePrimaryCtxGetState(device, &before, &active));
  return active ? CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE : cuDevicePrimaryCtxSetFlags_v2(device, flags);
}

CUresult cuCtxCreate(CUcontext *handle, unsigned flags, CUdevice device) {
  return cuCtxCreate_v2(handle, flags, device);
}

CUresult cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinities, int count, unsigned flags,
                        CUdevice device) {
  CUctxCreateParams parameters = {.execAffinityParams = affinities, .numExecAffinityParams = count};
  return cuCtxCreate_v4(handle, &parameters, flags, device);
}

CUresult cuCtxDestroy(CUcontext handle) { return cuCtxDestroy_v2(handle); }

CUresult cuCtxPushCurrent(CUcontext handle) { return cuCtxPushCurrent_v2(handle); }

CUresult cuCtxPopCurrent(CUcontext *handle) { return cuCtxPopCurrent_v2(handle); }
