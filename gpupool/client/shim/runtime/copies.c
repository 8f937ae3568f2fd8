// Copies and fills, of memory and of module variables.
#include "copies.h"

#include "ranges.h"
#include "registry.h"

// A stream to copy in, or null to copy at once.
typedef const cudaStream_t *When;

static int copy(void *to, const void *from, size_t size, cudaMemcpyKind kind, When stream) {
  CUdeviceptr target = (CUdeviceptr)to, origin = (CUdeviceptr)from;
  TRY(bind_context());
  switch (kind) {
    case cudaMemcpyHostToDevice:
      return stream ? cuMemcpyHtoDAsync_v2(target, from, size, *stream) : cuMemcpyHtoD_v2(target, from, size);
    case cudaMemcpyDeviceToHost:
      return stream ? cuMemcpyDtoHAsync_v2(to, origin, size, *stream) : cuMemcpyDtoH_v2(to, origin, size);
    case cudaMemcpyDeviceToDevice:
      return stream ? cuMemcpyDtoDAsync_v2(target, origin, size, *stream)
                    : cuMemcpyDtoD_v2(target, origin, size);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
      return stream ? cuMemcpyAsync(target, origin, size, *stream) : cuMemcpy(target, origin, size);
  }
  return cudaErrorInvalidMemcpyDirection;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
  return report(copy(to, from, size, kind, NULL));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return report(copy(to, from, size, kind, &stream));
}

static int check_peers(int destination, int source) {
  CUdevice device;
  TRY(bind_context());
  return cuDeviceGet(&device, destination) ?: cuDeviceGet(&device, source);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int destination, const void *from, int source, size_t size,
                                cudaStream_t stream) {
  REQUIRE(check_peers(destination, source));
  return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyPeer(void *to, int destination, const void *from, int source, size_t size) {
  REQUIRE(check_peers(destination, source));
  return report(SERIALISED(destination, source, cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice)));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
  IN_CONTEXT(cuMemsetD8Async((CUdeviceptr)to, value, size, stream));
}

cudaError_t cudaMemset(void *to, int value, size_t size) {
  IN_CONTEXT(cuMemsetD8_v2((CUdeviceptr)to, value, size));
}

static int find_variable(const void *host_variable, const Binding **binding) {
  Symbol *variable = registered_variable(host_variable);
  return variable ? (int)symbol_bind(variable, binding) : cudaErrorInvalidSymbol;
}

int symbol_part(const void *host_variable, size_t offset, size_t size, cudaMemcpyKind kind,
                cudaMemcpyKind with_host, void **part) {
  const Binding *binding;
  int error = find_variable(host_variable, &binding);
  if (error) return error;
  if (!range_holds((Range){0, binding->size}, offset, size)) return cudaErrorInvalidValue;
  if (kind != with_host && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
    return cudaErrorInvalidMemcpyDirection;
  *part = (void *)(binding->alias + offset);
  return cudaSuccess;
}

static cudaError_t copy_to_symbol(const void *symbol, const void *from, size_t size, size_t offset,
                                  cudaMemcpyKind kind, When stream) {
  void *part;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyHostToDevice, &part));
  return report(copy(part, from, size, kind, stream));
}

static cudaError_t copy_from_symbol(void *to, const void *symbol, size_t size, size_t offset,
                                    cudaMemcpyKind kind, When stream) {
  void *part;
  REQUIRE(symbol_part(symbol, offset, size, kind, cudaMemcpyDeviceToHost, &part));
  return report(copy(to, part, size, kind, stream));
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
  return copy_to_symbol(symbol, from, size, offset, kind, NULL);
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_to_symbol(symbol, from, size, offset, kind, &stream);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                                 cudaMemcpyKind kind) {
  return copy_from_symbol(to, symbol, size, offset, kind, NULL);
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_from_symbol(to, symbol, size, offset, kind, &stream);
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
  const Binding *binding;
  REQUIRE(find_variable(symbol, &binding));
  return report(cuModuleGetGlobal_v2((CUdeviceptr *)address, NULL, binding->module, binding->name));
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol) {
  const Binding *binding;
  REQUIRE(find_variable(symbol, &binding));
  return report(cuModuleGetGlobal_v2(NULL, size, binding->module, binding->name));
}
