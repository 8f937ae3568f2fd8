"""cuda-python's runtime module, whose runtime is static and stripped, beside its driver module."""

import numpy as np
from check import checkpoint, same
from cuda.bindings import driver, runtime


def check(answer):
    status, *values = answer
    assert status == 0, status
    return values[0] if len(values) == 1 else values


start = np.arange(4096, dtype=np.int32)
check(runtime.cudaSetDevice(0))
properties = check(runtime.cudaGetDeviceProperties(0))
assert properties.totalGlobalMem == check(driver.cuDeviceTotalMem(0))
memory, stream = check(runtime.cudaMalloc(start.nbytes)), check(runtime.cudaStreamCreate())
check(runtime.cudaMemcpyAsync(memory, start, start.nbytes, runtime.cudaMemcpyKind.cudaMemcpyDefault, stream))
checkpoint()

check(driver.cuMemsetD32Async(memory, 7, 100, stream))
found = np.empty_like(start)
check(runtime.cudaMemcpy(found, memory, start.nbytes, runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost))
same(found, np.where(start < 100, 7, start))
print("too much memory:", runtime.cudaMalloc(1 << 46)[0].name)
print("the last error, twice:", runtime.cudaGetLastError()[0].name, runtime.cudaGetLastError()[0].name)
check(runtime.cudaFree(memory))
print("ok")
