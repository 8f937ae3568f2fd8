"""cuda-python's driver module: NVRTC's output, libraries, pools, graphs, callbacks and context stacks."""

import ctypes

import numpy as np
from check import CPU_DEVICE, checkpoint, in_threads, same
from cuda.bindings import driver as cuda
from cuda.bindings import nvrtc

SOURCE = b"""
__device__ int launches;
template <typename T> __global__ void add(T *values, T amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
  if (blockIdx.x + threadIdx.x == 0) launches++;
}"""
COUNT = 4096
start = np.arange(COUNT, dtype=np.int32)
BYTES = start.nbytes


def check(answer):
    status, *values = answer
    assert status == 0, status
    return values[0] if len(values) == 1 else values


def compile_add():
    """The image, and the kernel's mangled name."""
    attribute = cuda.CUdevice_attribute
    major = check(cuda.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device))
    minor = check(cuda.cuDeviceGetAttribute(attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
    program = check(nvrtc.nvrtcCreateProgram(SOURCE, b"add.cu", 0, [], []))
    check(nvrtc.nvrtcAddNameExpression(program, b"add<int>"))
    check(nvrtc.nvrtcCompileProgram(program, 1, [f"-arch=sm_{major}{minor}".encode()]))
    kind = "PTX" if CPU_DEVICE.encode() in check(cuda.cuDeviceGetName(100, device)) else "CUBIN"
    image = b" " * check(getattr(nvrtc, f"nvrtcGet{kind}Size")(program))
    check(getattr(nvrtc, f"nvrtcGet{kind}")(program, image))
    return image, check(nvrtc.nvrtcGetLoweredName(program, b"add<int>"))


def launch(function, address, amount, stream, block=256):
    parameters = (int(address), amount), (ctypes.c_void_p, ctypes.c_int)
    return cuda.cuLaunchKernel(function, COUNT // 256, 1, 1, block, 1, 1, 0, stream, parameters, 0)


def as_array(address):
    return np.ctypeslib.as_array((ctypes.c_int32 * COUNT).from_address(int(address)))


def current():
    return int(check(cuda.cuCtxGetCurrent()))


def in_own_context(number):
    assert current() == 0
    refusal = cuda.cuMemAlloc(BYTES)[0].name
    check(cuda.cuCtxPushCurrent(primary))
    own = check(cuda.cuCtxCreate(None, 0, device))
    assert current() == int(own) != int(primary)
    function = check(cuda.cuModuleGetFunction(check(cuda.cuModuleLoadData(image)), name))
    memory, values = check(cuda.cuMemAlloc(BYTES)), start.copy()
    check(cuda.cuMemcpyHtoD(memory, values, BYTES))
    check(launch(function, memory, number, 0))
    check(cuda.cuMemcpyDtoH(values, memory, BYTES))
    same(values, start + number)
    check(cuda.cuCtxDestroy(own))
    assert int(check(cuda.cuCtxPopCurrent())) == int(primary)
    return refusal, cuda.cuCtxPopCurrent()[0].name


print("before cuInit:", cuda.cuDeviceGetCount()[0].name)
check(cuda.cuInit(0))
device = check(cuda.cuDeviceGet(0))
print("with no context:", cuda.cuCtxGetDevice()[0].name)
primary = check(cuda.cuDevicePrimaryCtxRetain(device))
check(cuda.cuCtxSetCurrent(primary))
image, name = compile_add()
library = check(cuda.cuLibraryLoadData(image, [], [], 0, [], [], 0))
add = check(cuda.cuKernelGetFunction(check(cuda.cuLibraryGetKernel(library, name))))

stream = check(cuda.cuStreamCreate(cuda.CUstream_flags.CU_STREAM_NON_BLOCKING))
began, ended = check(cuda.cuEventCreate(0)), check(cuda.cuEventCreate(0))
pooled = check(cuda.cuMemAllocAsync(BYTES, stream))
pinned = check(cuda.cuMemAllocHost(BYTES))
mapped = check(cuda.cuMemHostAlloc(BYTES, cuda.CU_MEMHOSTALLOC_DEVICEMAP))
managed = check(cuda.cuMemAllocManaged(BYTES, cuda.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL))
for address in (pinned, mapped, managed):
    as_array(address)[:] = start
check(cuda.cuMemcpyHtoDAsync(pooled, pinned, BYTES, stream))
for address in (pooled, pinned, managed):
    attributes = cuda.CUpointer_attribute
    asked = attributes.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, attributes.CU_POINTER_ATTRIBUTE_IS_MANAGED
    print("memory type, managed:", [int(check(cuda.cuPointerGetAttribute(each, address))) for each in asked])

check(cuda.cuStreamBeginCapture(stream, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
check(launch(add, pooled, 1, stream))
check(cuda.cuMemcpyDtoHAsync(pinned, pooled, BYTES, stream))
graph = check(cuda.cuGraphInstantiate(check(cuda.cuStreamEndCapture(stream)), 0))

seen = []
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: seen.append(int(as_array(pinned)[7])))


def work():
    check(cuda.cuEventRecord(began, stream))
    check(cuda.cuGraphLaunch(graph, stream))
    check(cuda.cuLaunchHostFunc(stream, cuda.CUhostFn(ctypes.cast(callback, ctypes.c_void_p).value), 0))
    check(launch(add, check(cuda.cuMemHostGetDevicePointer(mapped, 0)), 2, stream))
    check(launch(add, managed, 3, stream))
    check(cuda.cuEventRecord(ended, stream))
    check(cuda.cuEventSynchronize(ended))


work()
checkpoint()
assert check(cuda.cuEventElapsedTime(began, ended)) > 0
as_array(managed)[:] *= 2
work()
print("in other threads:", set(in_threads(in_own_context)))
checkpoint()

work()
same(as_array(pinned), start + 3)
same(as_array(mapped), start + 6)
same(as_array(managed), 2 * start + 12)
launches = np.zeros(1, np.int32)
check(cuda.cuMemcpyDtoH(launches, *check(cuda.cuLibraryGetGlobal(library, b"launches"))))
print("the callback saw", seen, "of", launches[0], "launches")
print("too much memory:", cuda.cuMemAlloc(1 << 46)[0].name)
print("too large a block:", launch(add, pooled, 1, stream, block=2048)[0].name)
print("no such kernel:", cuda.cuLibraryGetKernel(library, b"missing")[0].name)
check(cuda.cuMemFreeAsync(pooled, stream))
check(cuda.cuStreamSynchronize(stream))
check(cuda.cuLibraryUnload(library))
check(cuda.cuDevicePrimaryCtxRelease(device))
print("ok")
