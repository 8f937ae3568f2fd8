"""As much of PyCUDA as the self-test uses, on the CPU device, which really runs the kernel."""

import ctypes
import os
import signal
import struct
import sys
import time
from ctypes import byref, c_size_t, c_void_p

import card
import numpy

from gpupool import native

assert os.environ["CUDA_VISIBLE_DEVICES"] == card.UUID
os.environ.update(
    GPUPOOL_PYTHON=sys.executable,
    GPUPOOL_CPU_MEMORY=str(1 << 30),
    GPUPOOL_CPU_UUID=card.UUID.replace("G", "C"),
)
_driver = ctypes.CDLL(native.CPU_DRIVER)


class Error(Exception):
    pass


def _call(name, *arguments):
    if status := getattr(_driver, name)(
        *(c_size_t(each) if type(each) is int else each for each in arguments)
    ):
        raise Error(f"{name} failed: {status}")


def _make(name, *arguments):
    _call(name, byref(made := c_void_p()), *arguments)
    return made.value


def init():
    if card.condition() == "no driver":
        raise Error("cuInit failed: no CUDA-capable device is detected")
    while card.condition() == "slow to start":
        time.sleep(0.02)
    _call("cuInit", 0)


class Device:
    def __init__(self, number):
        self._number = number

    def make_context(self):
        _call("cuCtxSetCurrent", _make("cuDevicePrimaryCtxRetain", self._number))
        return self

    def synchronize(self):
        _call("cuCtxSynchronize")


class module_from_buffer:
    def __init__(self, image):
        if card.condition() == "bad arithmetic":
            image = image.replace(b"xor.b32", b"or.b32", 1)
        self._module = _make("cuModuleLoadData", image)

    def get_function(self, name):
        def launch(address, number, grid, block):
            if card.condition() == "kernels fail":
                raise Error("cuLaunchKernel failed: uncorrectable ECC error encountered")
            values = [struct.pack("<Q", address), number.tobytes()]
            function = _make("cuModuleGetFunction", self._module, name.encode())
            _call("cuLaunchKernel", function, *grid, 1, *block, 0, 0, (ctypes.c_char_p * 2)(*values), 0)

        return launch


def mem_alloc(size):
    if card.condition() == "out of memory":
        raise Error("cuMemAlloc failed: out of memory")
    return _make("cuMemAlloc_v2", size)


pagelocked_empty = numpy.empty


def _copy(call, target, source, size):
    while card.condition() == "hung":
        time.sleep(0.02)
    if card.condition() == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    _call(call, target, source, size, 0)
    _call("cuCtxSynchronize")


def memcpy_htod(address, array):
    _copy("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes)


def memcpy_dtoh(array, address):
    _copy("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes)


def memcpy_dtod(target, source, size):
    _copy("cuMemcpyAsync", target, source, size)
    if card.condition() in ("bit stuck at 0", "bit stuck at 1"):
        memcpy_dtoh(last := numpy.empty(1, numpy.uint8), target + size - 1)
        memcpy_htod(target + size - 1, last & 0xFE | int(card.condition()[-1]))
