import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from gpupool import native
from tests.cpu_device.device import Device
from tools.toolkit import nvcc

GPU_DRIVER = "libcuda.so.1"


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file of kernels/, to PTX unless the flags say otherwise."""
    output = tmp_path_factory.mktemp("images") / "image"

    @cache
    def build(name, *flags):
        kind = [] if {"-fatbin", "-cubin"} & set(flags) else ["-ptx"]
        nvcc(Path(__file__).parent / "kernels" / f"{name}.cu", "-arch=sm_80", *kind, *flags, "-o", output)
        return output.read_bytes()

    return build


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    return {
        "GPUPOOL_PYTHON": sys.executable,
        "GPUPOOL_CPU_CACHE": str(tmp_path_factory.mktemp("kernels")),
        "GPUPOOL_CPU_MEMORY": str(1 << 30),
        "GPUPOOL_CPU_UUID": "CPU-00010203-0405-0607-0809-0a0b0c0d0e0f",
    }


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(native.CPU_DRIVER, id="cpu"),
        pytest.param(GPU_DRIVER, id="gpu", marks=pytest.mark.gpu),
    ],
)
def library(request):
    """A real card checks what these tests expect of the CPU device."""
    if request.param == GPU_DRIVER and not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU")
    return request.param


def _devices(tmp_path_factory, environment):
    with ExitStack() as stack:

        def open_device(library=native.CPU_DRIVER, started=True, **settings):
            device = Device(library, tmp_path_factory.mktemp("device"), environment | settings)
            stack.callback(device.close)
            if started:
                device.start()
            return device

        yield open_device


@pytest.fixture
def open_device(tmp_path_factory, environment):
    yield from _devices(tmp_path_factory, environment)


@pytest.fixture(scope="module")
def shared_device(tmp_path_factory, environment, library):
    """For tests whose kernels do not fail."""
    for open_device in _devices(tmp_path_factory, environment):
        yield open_device(library)


@pytest.fixture
def device(open_device, library):
    return open_device(library)


@pytest.fixture
def cpu(open_device):
    """For what a GPU does differently, or leaves undefined."""
    return open_device()
