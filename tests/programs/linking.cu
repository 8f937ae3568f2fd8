// Compiles at run time, links, and uses the result as modules and as libraries.
// Runs three ways.
// nvcc: -Xlinker -l:libnvrtc.so.13,-l:libnvJitLink.so.13,--disable-new-dtags
#include <cuda.h>
#include <nvJitLink.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "check.h"

#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

const char *caller = R"(
#ifndef WHOLE
  extern __device__ int base;
#endif
  extern __device__ int scaled(int x);
  static __device__ __noinline__ int own(int x) { return x + 1; }
  __managed__ int calls = 100;
  extern "C" __global__ void apply(int *out, int x) { *out = own(scaled(x)) + base++; calls++; }
  extern "C" __global__ void stage(int *out) { extern __shared__ int room[]; room[13000] = 9; *out = room[13000]; }
)";
const char *callee = R"(
  __device__ int base = 1000;
  static __device__ __noinline__ int own(int x) { return 3 * x; }
  __device__ int scaled(int x) { return own(x); }
)";
const char *bad_ptx = ".version 8.0\n.target sm_75\n.address_size 64\n.entry k() { nonsense %r1; }\n";

enum Form { PTX, CUBIN, LTO };

std::string architecture;
CUdeviceptr out;

std::string compile(const std::string &source, Form form, const char *option) {
  nvrtcProgram program;
  const char *options[] = {form == PTX ? "-arch=compute_75" : architecture.c_str(), option};
  size_t size;
  CHECK(nvrtcCreateProgram(&program, source.c_str(), "source.cu", 0, nullptr, nullptr));
  CHECK(nvrtcCompileProgram(program, 2, options));
  CHECK((form == PTX     ? nvrtcGetPTXSize
         : form == CUBIN ? nvrtcGetCUBINSize
                         : nvrtcGetLTOIRSize)(program, &size));
  std::string code(size, 0);
  CHECK((form == PTX ? nvrtcGetPTX : form == CUBIN ? nvrtcGetCUBIN : nvrtcGetLTOIR)(program, code.data()));
  CHECK(nvrtcDestroyProgram(&program));
  return code;
}

int run(void *function, int x, unsigned shared_bytes = 0) {
  void *arguments[] = {&out, &x};
  CHECK(cuLaunchKernel((CUfunction)function, 1, 1, 1, 1, 1, 1, shared_bytes, nullptr, arguments, nullptr));
  CHECK(cuMemcpyDtoH(&x, out, sizeof x));
  CHECK(cuCtxSynchronize());
  return x;
}

CUmodule load_and_try(const void *image) {
  CUmodule module;
  CUfunction apply;
  CUdeviceptr calls;
  size_t size;
  CHECK(cuModuleLoadData(&module, image));
  CHECK(cuModuleGetFunction(&apply, module, "apply"));
  CHECK(cuModuleGetGlobal(&calls, &size, module, "calls"));
  EXPECT(size == sizeof(int) && *(int *)calls == 100);
  EXPECT(run(apply, 5) == 1016 && run(apply, 5) == 1017 && *(int *)calls == 102);
  return module;
}

struct Logs {
  char info[4096] = "", error[4096] = "";
  CUjit_option options[6] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                             CU_JIT_INFO_LOG_BUFFER,  CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
                             CU_JIT_LOG_VERBOSE,      CU_JIT_MAX_REGISTERS};
  void *values[6] = {error, (void *)sizeof error, info, (void *)sizeof info, (void *)1, (void *)64};

  void show(const char *word) {
    size_t told = (unsigned)(size_t)values[1], length = strlen(error);
    printf("  the error log names %s: %d; its size is told: %d\n", word, !!strstr(error, word),
           told == length || told == length + 1);
  }
};

CUresult add(CUlinkState link, std::string code, CUjitInputType type = CU_JIT_INPUT_PTX) {
  size_t size = type == CU_JIT_INPUT_PTX ? strlen(code.c_str()) : code.size();
  return cuLinkAddData(link, type, code.data(), size, "input", 0, nullptr, nullptr);
}

void link_badly(const std::string &first, const std::string &second) {
  CUlinkState link;
  CUmodule module;
  void *image;
  size_t size;
  Logs loading, syntax, undefined, twice;
  SHOW(cuModuleLoadDataEx(&module, bad_ptx, 6, loading.options, loading.values));
  loading.show("%r1");
  CHECK(cuLinkCreate(6, syntax.options, syntax.values, &link));
  SHOW(add(link, bad_ptx));
  syntax.show("%r1");
  SHOW(cuLinkAddFile(link, CU_JIT_INPUT_PTX, "no such file", 0, nullptr, nullptr));
  CHECK(cuLinkDestroy(link));
  CHECK(cuLinkCreate(6, undefined.options, undefined.values, &link));
  CHECK(add(link, first));
  SHOW(cuLinkComplete(link, &image, &size));
  undefined.show("reference to");
  CHECK(cuLinkDestroy(link));
  CHECK(cuLinkCreate(6, twice.options, twice.values, &link));
  CHECK(add(link, second));
  SHOW(add(link, second));
  twice.show("definition of");
  CHECK(cuLinkDestroy(link));
}

std::string link_across_a_checkpoint(const std::string &first, const std::string &second) {
  CUlinkState link;
  Logs logs;
  void *image;
  size_t size;
  CHECK(cuLinkCreate(6, logs.options, logs.values, &link));
  CHECK(add(link, first));
  checkpoint();
  CHECK(add(link, second));
  CHECK(cuLinkComplete(link, &image, &size));
  EXPECT(!*logs.error);
  std::string linked((char *)image, size);
  CHECK(cuLinkDestroy(link));
  return linked;
}

std::string link_with_nvjitlink(const std::string &source, bool to_ptx) {
  nvJitLinkHandle linker;
  const char *options[] = {architecture.c_str(), "-lto", "-ptx"};
  std::string code = compile(source, LTO, "-dlto");
  size_t size;
  CHECK(nvJitLinkCreate(&linker, 2 + to_ptx, options));
  CHECK(nvJitLinkAddData(linker, NVJITLINK_INPUT_LTOIR, code.data(), code.size(), "input"));
  CHECK(nvJitLinkComplete(linker));
  CHECK((to_ptx ? nvJitLinkGetLinkedPtxSize : nvJitLinkGetLinkedCubinSize)(linker, &size));
  std::string linked(size, 0);
  CHECK(to_ptx ? nvJitLinkGetLinkedPtx(linker, linked.data())
               : nvJitLinkGetLinkedCubin(linker, linked.data()));
  CHECK(nvJitLinkDestroy(&linker));
  return linked;
}

void describe(CUmodule module) {
  unsigned count;
  CHECK(cuModuleGetFunctionCount(&count, module));
  std::vector<CUfunction> functions(count);
  std::vector<std::string> names;
  CHECK(cuModuleEnumerateFunctions(functions.data(), count, module));
  for (CUfunction function : functions) {
    const char *name;
    CUmodule home;
    CUfunction named;
    CUfunctionLoadingState state;
    CHECK(cuFuncGetName(&name, function));
    CHECK(cuFuncGetModule(&home, function));
    CHECK(cuModuleGetFunction(&named, module, name));
    CHECK(cuFuncLoad(function));
    CHECK(cuFuncIsLoaded(&state, function));
    EXPECT(home == module && named == function && state == CU_FUNCTION_LOADING_STATE_LOADED);
    names.push_back(name);
  }
  std::sort(names.begin(), names.end());
  for (auto &name : names) printf("function %s\n", name.c_str());
}

void use_as_library(std::string image, CUcontext first) {
  CUlibrary library, owner;
  CUkernel apply, stage, listed[2];
  CUcontext second;
  CUmodule module;
  CUdeviceptr calls, base;
  size_t offset, size;
  const char *name;
  unsigned count;
  int value;
  CHECK(cuCtxSetCurrent(nullptr));
  CHECK(cuLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  std::fill(image.begin(), image.end(), 0);
  CHECK(cuLibraryGetKernel(&apply, library, "apply"));
  SHOW(cuLibraryGetKernel(&stage, library, "nothing"));
  SHOW(cuLibraryGetModule(&module, library));
  CHECK(cuLibraryGetKernel(&stage, library, "stage"));
  CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, stage, 0));
  CHECK(cuCtxSetCurrent(first));
  CHECK(cuKernelSetCacheConfig(stage, CU_FUNC_CACHE_PREFER_SHARED, 0));
  CHECK(cuKernelGetLibrary(&owner, apply));
  CHECK(cuKernelGetName(&name, apply));
  CHECK(cuKernelGetParamInfo(apply, 1, &offset, &size));
  CHECK(cuLibraryGetKernelCount(&count, library));
  CHECK(cuLibraryEnumerateKernels(listed, 2, library));
  EXPECT(owner == library && !strcmp(name, "apply") && offset == 8 && size == 4 && count == 2);
  EXPECT(std::count(listed, listed + 2, apply) && std::count(listed, listed + 2, stage));
  EXPECT(run(apply, 1) == 1004 && run(apply, 1) == 1005);

  // Each context has its own variables, except for managed ones.
  CHECK(cuCtxCreate(&second, nullptr, 0, 0));
  CUdeviceptr first_out = out;
  CHECK(cuMemAlloc(&out, sizeof value));
  EXPECT(run(apply, 2) == 1007);
  checkpoint();
  EXPECT(run(apply, 2) == 1008 && run(stage, 0, 60000) == 9);
  CHECK(cuCtxDestroy(second));
  out = first_out;
  EXPECT(run(apply, 1) == 1006);
  CHECK(cuLibraryGetManaged(&calls, &size, library, "calls"));
  EXPECT(*(int *)calls == 105);
  CHECK(cuLibraryGetGlobal(&base, &size, library, "base"));
  CHECK(cuMemcpyDtoH(&value, base, size));
  EXPECT(value == 1003);
  CHECK(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, stage, 0));
  EXPECT(value == 60000);
  SHOW(cuLibraryGetManaged(&base, &size, library, "base"));
  SHOW(cuLibraryGetGlobal(&base, &size, library, "nothing"));
  CHECK(cuLibraryGetModule(&module, library));
  SHOW(cuModuleUnload(module));
  CHECK(cuLibraryUnload(library));
  SHOW(cuLibraryLoadData(&library, bad_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  SHOW(cuLibraryLoadData(&library, "no image at all", nullptr, nullptr, 0, nullptr, nullptr, 0));
  SHOW(cuLibraryLoadFromFile(&library, "no such file", nullptr, nullptr, 0, nullptr, nullptr, 0));
}

int main() {
  CUcontext context;
  CUmoduleLoadingMode mode;
  char name[256];
  int major, minor;
  CHECK(cuInit(0));
  CHECK(cuModuleGetLoadingMode(&mode));
  EXPECT(mode == CU_MODULE_LAZY_LOADING);
  CHECK(cuDeviceGetName(name, sizeof name, 0));
  CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
  architecture = "-arch=sm_" + std::to_string(10 * major + minor);
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuMemAlloc(&out, sizeof(int)));

  std::string first = compile(caller, PTX, "-rdc=true"), second = compile(callee, PTX, "-rdc=true");
  std::string linked = link_across_a_checkpoint(first, second);
  use_as_library(linked, context);
  CUmodule module = load_and_try(linked.data());
  describe(module);
  CHECK(cuModuleUnload(module));
  link_badly(first, second);

  std::string whole = std::string("#define WHOLE\n#define own other\n") + callee + "#undef own\n" + caller;
  bool runs_cubins = !strstr(name, "CPU");
  load_and_try(compile(whole, runs_cubins ? CUBIN : PTX, "-lineinfo").data());
  load_and_try(link_with_nvjitlink(whole, !runs_cubins).data());
  puts("ok");
}
