// Links the files that its arguments name, by their endings, and prints what their kernel `run` stores.
#include <cuda.h>

#include <string>

#include "check.h"

CUjitInputType type_of(const std::string &path) {
  std::string ending = path.substr(path.rfind('.'));
  return ending == ".ptx"      ? CU_JIT_INPUT_PTX
         : ending == ".cubin"  ? CU_JIT_INPUT_CUBIN
         : ending == ".fatbin" ? CU_JIT_INPUT_FATBINARY
         : ending == ".o"      ? CU_JIT_INPUT_OBJECT
                               : CU_JIT_INPUT_LIBRARY;
}

int main(int count, char **paths) {
  CUlinkState link;
  void *image;
  size_t size;
  CHECK(cudaSetDevice(0));
  CHECK(cuLinkCreate(0, nullptr, nullptr, &link));
  for (int i = 1; i < count; i++)
    CHECK(cuLinkAddFile(link, type_of(paths[i]), paths[i], 0, nullptr, nullptr));
  CHECK(cuLinkComplete(link, &image, &size));

  cudaLibrary_t library;
  cudaKernel_t kernel;
  int *out, value;
  void *arguments[] = {&out};
  CHECK(cudaLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cuLinkDestroy(link));
  CHECK(cudaLibraryGetKernel(&kernel, library, "run"));
  CHECK(cudaMalloc(&out, sizeof value));
  for (int round = 0; round < 2; round++) {
    CHECK(cudaLaunchKernel((void *)kernel, 1, 1, arguments, 0, nullptr));
    CHECK(cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost));
    printf("%d\n", value);
    if (!round) checkpoint();
  }
  CHECK(cudaLibraryUnload(library));
  puts("ok");
}
