"""PyCUDA: its kernels and arrays, all kinds of host memory, and a context for each thread."""

import os

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from check import CPU_DEVICE, checkpoint, in_threads, same
from pycuda import gpuarray
from pycuda.compiler import compile as compile_source

os.environ["PYCUDA_DISABLE_CACHE"] = "1"
if pycuda.autoinit.device.name() == CPU_DEVICE:
    os.environ["NVCC_APPEND_FLAGS"] = "--ptx -o kernel.cubin"

IMAGE = compile_source("""
__constant__ int step;
__device__ int launches;
__global__ void add(int *values, int amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount + step;
  if (blockIdx.x + threadIdx.x == 0) launches++;
}""")
COUNT = 4096
SHAPE = {"grid": (COUNT // 256, 1), "block": (256, 1, 1)}
start = np.arange(COUNT, dtype=np.int32)


def refusal(call):
    try:
        call()
    except cuda.Error as error:
        return f"{type(error).__name__}: {str(error).split(' - ')[0]}"
    return "accepted"


def in_own_context(number):
    context = pycuda.autoinit.device.make_context()
    values = start.copy()
    cuda.module_from_buffer(IMAGE).get_function("add")(cuda.InOut(values), np.int32(number), **SHAPE)
    context.pop()
    context.detach()
    same(values, start + number)


module = cuda.module_from_buffer(IMAGE)
add = module.get_function("add")
cuda.memcpy_htod(module.get_global("step")[0], np.array([100], np.int32))
array = gpuarray.to_gpu(start)
add(array, np.int32(1), **SHAPE)

stream, began, ended = cuda.Stream(), cuda.Event(), cuda.Event()
pinned = cuda.pagelocked_empty(COUNT, np.int32)
mapped = cuda.pagelocked_zeros(COUNT, np.int32, mem_flags=cuda.host_alloc_flags.DEVICEMAP)
managed = cuda.managed_zeros(COUNT, np.int32, mem_flags=cuda.mem_attach_flags.GLOBAL)


def work():
    began.record(stream)
    add.prepared_async_call(SHAPE["grid"], SHAPE["block"], stream, array.gpudata, 1)
    add(np.uintp(mapped.base.get_device_pointer()), np.int32(2), stream=stream, **SHAPE)
    add(managed, np.int32(3), stream=stream, **SHAPE)
    cuda.memcpy_dtoh_async(pinned, array.gpudata, stream)
    ended.record(stream)
    stream.synchronize()


add.prepare("Pi")
work()
checkpoint()
assert ended.time_since(began) > 0
mapped += start
managed -= start
work()
same(pinned, start + 303)
same(mapped, start + 204)
same(managed, 206 - start)
print("launches:", cuda.from_device(module.get_global("launches")[0], 1, np.int32)[0])

square = array.reshape(64, 64)
same(square[3:40:2, 5:9].get(), pinned.reshape(64, 64)[3:40:2, 5:9])
print("sum:", gpuarray.sum(array * 2).get())
in_threads(in_own_context)
checkpoint()

print(refusal(lambda: cuda.mem_alloc(1 << 46)))
print(refusal(lambda: module.get_function("missing")))
print(refusal(lambda: add(array, np.int32(1), block=(2048, 1, 1))))
same(array.get(), start + 303)
print("ok")
