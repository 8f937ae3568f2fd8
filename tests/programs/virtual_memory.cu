// The virtual memory calls: a buffer that grows in place, memory with two addresses, and memory with none.
// Runs three ways.
#include <cuda.h>

#include "check.h"

static const CUmemAllocationProp PROPERTIES = {
    CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static size_t unit;

__global__ void put(CUdeviceptr address, int value) { *(int *)address = value; }

static int at(CUdeviceptr address) {
  int value;
  CHECK(cuMemcpyDtoH(&value, address, sizeof value));
  return value;
}

static void map(CUdeviceptr address, CUmemGenericAllocationHandle memory) {
  CUmemAccessDesc access = {PROPERTIES.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK(cuMemMap(address, unit, 0, memory, 0));
  CHECK(cuMemSetAccess(address, unit, &access, 1));
}

int main() {
  CUmemGenericAllocationHandle parts[3], retained;
  CUdeviceptr buffer, alias;
  unsigned long long access;
  int across[2] = {5, 6};
  CHECK(cudaFree(0));
  CHECK(cuMemGetAllocationGranularity(&unit, &PROPERTIES, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CHECK(cuMemAddressReserve(&buffer, 64 * unit, 16 * unit, 0, 0));
  CHECK(cuMemAddressReserve(&alias, unit, 0, 0, 0));
  EXPECT(buffer % (16 * unit) == 0);
  for (auto &part : parts) CHECK(cuMemCreate(&part, unit, &PROPERTIES, 0));
  map(buffer, parts[0]);
  put<<<1, 1>>>(buffer, 1);
  checkpoint();

  map(buffer + unit, parts[1]);
  map(alias, parts[0]);
  CHECK(cuMemRelease(parts[1]));  // its mapping keeps it
  CHECK(cuMemcpyHtoD(buffer + unit - sizeof(int), across, sizeof across));
  map(buffer + 2 * unit, parts[2]);
  put<<<1, 1>>>(buffer + 2 * unit, 3);
  CHECK(cuCtxSynchronize());
  CHECK(cuMemUnmap(buffer + 2 * unit, unit));
  checkpoint();

  EXPECT(at(alias) == 1 && at(alias + unit - sizeof(int)) == 5 && at(buffer + unit) == 6);
  put<<<1, 1>>>(alias, 2);
  EXPECT(at(buffer) == 2);
  map(buffer + 5 * unit, parts[2]);
  EXPECT(at(buffer + 5 * unit) == 3);
  CHECK(cuMemGetAccess(&access, &PROPERTIES.location, alias));
  CHECK(cuMemRetainAllocationHandle(&retained, (void *)(alias + 8)));
  EXPECT(access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE && retained == parts[0]);
  CHECK(cuMemRelease(retained));
  EXPECT_STATUS(cuMemMap(alias, unit, 0, parts[2], 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_STATUS(cuMemCreate(&retained, unit + 1, &PROPERTIES, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_STATUS(cuMemCreate(&retained, 1ULL << 40, &PROPERTIES, 0), CUDA_ERROR_OUT_OF_MEMORY);

  CHECK(cuMemUnmap(buffer, 2 * unit));
  CHECK(cuMemUnmap(buffer + 5 * unit, unit));
  CHECK(cuMemAddressFree(buffer, 64 * unit));
  CHECK(cuMemRelease(parts[2]));
  checkpoint();
  EXPECT(at(alias) == 2);
  CHECK(cuMemUnmap(alias, unit));
  CHECK(cuMemRelease(parts[0]));
  CHECK(cuMemAddressFree(alias, unit));
  puts("ok");
}
