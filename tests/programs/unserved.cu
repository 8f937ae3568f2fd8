// Makes a call that is not served, twice.
#include "check.h"

int main() {
  cudaExternalMemory_t memory;
  cudaExternalMemoryHandleDesc description = {};
  cudaImportExternalMemory(&memory, &description);
  cudaImportExternalMemory(&memory, &description);
  puts(cudaGetErrorName(cudaGetLastError()));
  return 4;
}
