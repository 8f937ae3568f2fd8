"""The ways in which CUDA programs are built.

`python -m tests.support.builds` builds those of CUDA 12 ahead, for a machine that lacks its nvcc.
"""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from tools.toolkit import CUDA_12, build_program, cuda_12_root, nvcc, runtime_library

PROGRAMS = Path(__file__).parent.parent / "programs"
BUILT_AHEAD = CUDA_12.with_name("cuda12-programs")
PER_THREAD = ["--default-stream", "per-thread"]
LIBRARY = ["-shared", "-Xcompiler", "-fPIC"]
CUDA_12_BUILDS = {
    "static-12": ["portable.cu"],
    "shared-12-per-thread": ["portable.cu", "-cudart", "shared", "-Xlinker", "-rpath,$ORIGIN", *PER_THREAD],
    "plugin-12.so": ["plugin.cu", *LIBRARY],
}


def build_static(name: str, output: Path, *flags: str | Path) -> Path:
    nvcc(PROGRAMS / f"{name}.cu", "-o", output, f"-L{runtime_library().parent}", *flags)
    return output


def build_with_cuda_12(build: str, folder: Path) -> Path:
    if not CUDA_12.exists():
        if not (BUILT_AHEAD / build).exists():
            pytest.skip("needs CUDA 12's nvcc, which tests/run fetches where there is micromamba")
        return BUILT_AHEAD / build
    source, *flags = CUDA_12_BUILDS[build]
    command = [CUDA_12 / "bin" / "nvcc", "-Wno-deprecated-gpu-targets", PROGRAMS / source, *flags]
    subprocess.run([*command, "-o", folder / build], check=True)
    shutil.copy(runtime_library(cuda_12_root()), folder)
    return folder / build


def build_portable(build: str, folder: Path) -> Path:
    if build in CUDA_12_BUILDS:
        return build_with_cuda_12(build, folder)
    if build == "shared-per-thread":
        return build_program(PROGRAMS / "portable.cu", folder / build, *PER_THREAD)
    flags = {
        "static": [],
        "static-rdc-no-pie-per-thread": ["-rdc=true", "-Xcompiler", "-no-pie", *PER_THREAD],
    }
    return build_static("portable", folder / build, *flags[build])


def strip_beyond_recognition(program: Path, output: Path) -> Path:
    """As if its runtime were of an unknown release: one function seems to start a byte later."""
    subprocess.run(["strip", program, "-o", output], check=True)
    listing = subprocess.check_output(["objdump", "--section-headers", "--syms", program], text=True)
    address, offset = re.search(r"\.eh_frame_hdr +\w+ +(\w+) +\w+ +(\w+)", listing).groups()
    distance = int(re.search(r"(\w+) .* cudaGraphicsMapResources\n", listing)[1], 16) - int(address, 16)
    content = bytearray(output.read_bytes())
    place = content.index(struct.pack("<i", distance), int(offset, 16))
    struct.pack_into("<i", content, place, distance + 1)
    output.write_bytes(content)
    return output


if __name__ == "__main__":
    BUILT_AHEAD.mkdir(exist_ok=True)
    for each in CUDA_12_BUILDS:
        build_with_cuda_12(each, BUILT_AHEAD)
