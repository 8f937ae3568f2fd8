// Registers thousands of fatbins, as the files of a large library would, and uses the last.
#include <sys/mman.h>

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "check.h"

constexpr int FATBINS = 5000, KERNELS = 20;

extern "C" void **__cudaRegisterFatBinary(void *);
extern "C" void __cudaRegisterFatBinaryEnd(void **);
extern "C" void __cudaUnregisterFatBinary(void **);
extern "C" void __cudaRegisterFunction(void **, const char *, char *, const char *, int, uint3 *, uint3 *,
                                       dim3 *, dim3 *, int *);

char host_functions[FATBINS][KERNELS], name[] = "store";

int main(int, char **arguments) {
  std::stringstream file;
  file << std::ifstream(std::string(arguments[0]) + ".fatbin").rdbuf();
  std::string image = file.str();
  struct {
    int magic, version;
    const void *fatbin, *unused;
  } used = {0x466243B1, 1, image.data(), nullptr}, unused = used;
  // Reading one of the others, let alone sending it, would end the program.
  unused.fatbin = mmap(nullptr, image.size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  std::vector<void **> fatbins;
  for (auto &functions : host_functions) {
    fatbins.push_back(__cudaRegisterFatBinary(fatbins.size() == FATBINS - 1 ? &used : &unused));
    for (char &function : functions)
      __cudaRegisterFunction(fatbins.back(), &function, name, name, -1, 0, 0, 0, 0, 0);
    __cudaRegisterFatBinaryEnd(fatbins.back());
  }

  int *out, value;
  void *parameters[] = {&out};
  CHECK(cudaMalloc(&out, sizeof value));
  CHECK(cudaLaunchKernel((void *)&host_functions[FATBINS - 1][KERNELS - 1], 1, 1, parameters, 0, nullptr));
  checkpoint();
  CHECK(cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost));
  EXPECT(value == 42);

  for (void **fatbin : fatbins) __cudaUnregisterFatBinary(fatbin);
  puts("ok");
}
