// vGPUs may lie on different nodes, or come to, so none can reach into another. Copies between them work.
#include "core/handles.h"

static CUresult check_pair(const void *answer, CUdevice device, CUdevice peer) {
  Vgpu *vgpu;
  TRY(vgpu_find(device, &vgpu));
  TRY(vgpu_find(peer, &vgpu));
  return answer ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  TRY(check_pair(can, device, peer));
  *can = 0;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device,
                                 CUdevice peer) {
  TRY(check_pair(value, device, peer));
  if (device == peer) return CUDA_ERROR_INVALID_DEVICE;
  if (attribute < CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK ||
      attribute > CU_DEVICE_P2P_ATTRIBUTE_ONLY_PARTIAL_NATIVE_ATOMIC_SUPPORTED)
    return CUDA_ERROR_INVALID_VALUE;
  *value = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  Context *context, *peer;
  TRY(context_current(&context));
  TRY(context_find(handle, &peer));
  return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
}

CUresult cuCtxDisablePeerAccess(CUcontext handle) {
  Context *context, *peer;
  TRY(context_current(&context));
  TRY(context_find(handle, &peer));
  return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
}
