"""A test's view of a driver library, which runs in host.py."""

import os
import struct
import subprocess
import sys
from multiprocessing import Pipe
from pathlib import Path
from typing import NamedTuple


class CudaError(Exception):
    """Its text is the error's name, without CUDA_ERROR_."""


class Array(NamedTuple):
    address: int
    layout: str


def packed(*parameters):
    """Bytes stay as they are, aligned to 8. Integers and arrays' addresses take 8 bytes."""
    values = [each.address if isinstance(each, Array) else each for each in parameters]
    pieces = [each if isinstance(each, bytes) else struct.pack("<Q", each % 2**64) for each in values]
    return b"".join(piece + bytes(-len(piece) % 8) for piece in pieces[:-1]) + b"".join(pieces[-1:])


def launch_call(kernel, *parameters, grid=1, block=1, shared=0, stream=0):
    shape = [size for each in (grid, block) for size in (each if isinstance(each, tuple) else (each, 1, 1))]
    buffer = packed(*parameters)
    extra = [1, buffer, 2, struct.pack("<Q", len(buffer)), 0] if buffer else 0
    return ("cuLaunchKernel", kernel, *shape, shared, stream, 0, extra)


class Device:
    def __init__(self, library, folder, environment):
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        self._host, theirs = Pipe()
        command = [sys.executable, "-I", Path(__file__).with_name("host.py"), library, str(theirs.fileno())]
        with theirs, self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self._process = subprocess.Popen(
                command,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()],
                env=os.environ | environment,
            )

    def start(self):
        self.call("cuInit", 0)
        self.context = self.call("cuDevicePrimaryCtxRetain", "Q", 0)
        self.call("cuCtxSetCurrent", self.context)

    def close(self):
        self._process.kill()
        self._process.wait()
        self._host.close()

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

    def run_scripts(self, *scripts):
        """Runs lists of calls, each on a thread of its own. Gives each call's status and results."""
        self._host.send(scripts)
        return self._host.recv()

    def _exchange(self, *call):
        return self.run_scripts([call])[0][0]

    def _name(self, status):
        _, [name] = self._exchange("cuGetErrorName", status, "Q")
        return self.peek(name, self._exchange("strlen", name)[0]).decode().removeprefix("CUDA_ERROR_")

    def status(self, *call):
        status, _ = self._exchange(*call)
        return self._name(status) if status else "SUCCESS"

    def call(self, *call):
        status, results = self._exchange(*call)
        if status:
            raise CudaError(self._name(status))
        return results[0] if len(results) == 1 else results

    def peek(self, host_address, size):
        return self._exchange("memmove", f"{size}s", host_address, size)[1][0]

    def poke(self, host_address, data):
        self._exchange("memmove", host_address, data, len(data))

    def array(self, code, values):
        layout = f"<{len(values)}{code}"
        data = struct.pack(layout, *values)
        address = self.call("cuMemAlloc_v2", "Q", len(data))
        self.call("cuMemcpyHtoDAsync_v2", address, data, len(data), 0)
        return Array(address, layout)

    def read(self, array):
        data = self.read_bytes(array.address, struct.calcsize(array.layout))
        return list(struct.unpack(array.layout, data))

    def read_bytes(self, address, size):
        return self.call("cuMemcpyDtoHAsync_v2", f"{size}s", address, size, 0)

    def load(self, image):
        return Module(self, self.call("cuModuleLoadData", "Q", image))


class Module(NamedTuple):
    device: Device
    handle: int

    def kernel(self, name):
        return self.device.call("cuModuleGetFunction", "Q", self.handle, name.encode())

    def variable(self, name):
        return self.device.call("cuModuleGetGlobal_v2", "Q", "Q", self.handle, name.encode())

    def launch(self, name, *parameters, **shape):
        self.device.call(*launch_call(self.kernel(name), *parameters, **shape))

    def run(self, name, *parameters, **shape):
        self.launch(name, *parameters, **shape)
        self.device.call("cuCtxSynchronize")
