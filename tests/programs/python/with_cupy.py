"""CuPy, whose runtime is linked statically, as far as it needs none of NVIDIA's maths libraries."""

import os
import tempfile

import numpy as np
from check import checkpoint, in_threads, same

cache = tempfile.TemporaryDirectory()
os.environ["CUPY_CACHE_DIR"] = cache.name

import cupy  # noqa: E402

start = np.arange(4096, dtype=np.int32)
add = cupy.RawKernel(
    'extern "C" __global__ void add(int *values, int n) { values[blockIdx.x * 256 + threadIdx.x] += n; }',
    "add",
)


def in_own_stream(number):
    with cupy.cuda.Stream(non_blocking=True):
        same((cupy.asarray(start) + number).get(), start + number)


array = cupy.asarray(start) * 2
add((16,), (256,), (array, np.int32(1)))
checkpoint()
print("sum:", int(array.sum()))
same(cupy.sort(array[::-1]).get(), 2 * start + 1)
in_threads(in_own_stream)
checkpoint()
same(array.reshape(64, 64).T.copy().get(), (2 * start + 1).reshape(64, 64).T)
print("ok")
