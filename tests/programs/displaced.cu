// Loads a module after one that it then unloads, so that a fresh executor lays its variables out otherwise.
// The argument says who holds a variable's address.
#include <cuda.h>

#include <cstring>
#include <string>

#include "check.h"

static CUmodule module;

static void launch(const char *name, CUdeviceptr first = 0, CUdeviceptr second = 0) {
  CUfunction kernel;
  void *parameters[] = {&first, &second};
  CHECK(cuModuleGetFunction(&kernel, module, name));
  CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
}

int main(int, char **arguments) {
  auto is = [&](const char *name) { return !strcmp(arguments[1], name); };
  std::string path = std::string(arguments[0]) + ".fatbin";
  CUcontext context;
  CUmodule earlier;
  CUdeviceptr slot, out, address;
  CHECK(cuInit(0));
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  CHECK(cuMemAlloc(&slot, 8));
  CHECK(cuMemAlloc(&out, 4));
  CHECK(cuModuleLoad(&earlier, path.c_str()));
  CHECK(cuModuleGetGlobal(&address, nullptr, earlier, "target"));
  CHECK(cuModuleLoad(&module, path.c_str()));
  launch("bump");
  CHECK(cuModuleUnload(earlier));
  if (is("program")) CHECK(cuModuleGetGlobal(&address, nullptr, module, "target"));
  if (is("memory")) launch("remember", slot);
  if (is("variable")) launch("remember");
  checkpoint();

  int found;
  launch("bump");
  launch("follow", is("memory") ? slot : 0, out);
  CHECK(cuMemcpyDtoH(&found, out, sizeof found));
  EXPECT(found == 14);
  puts("ok");
}
