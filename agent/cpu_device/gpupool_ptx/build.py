"""From a module image to the two things that the driver asks for."""

from pathlib import Path

from gpupool.images import ImageError, fatbin
from gpupool_ptx import manifest
from gpupool_ptx.compiler import compile_kernel
from gpupool_ptx.errors import InvalidImageError, NoPtxError
from gpupool_ptx.parser import parse
from gpupool_ptx.program import Linkage, Program
from gpupool_ptx.syntax import Module
from gpupool_ptx.translate import translate


def _module(image: bytes) -> Module:
    try:
        texts = [entry for entry in fatbin.entries(image) if entry.kind == fatbin.Kind.PTX]
        if not texts:
            raise NoPtxError(
                "the CPU device needs PTX, and this module has only machine code for GPUs. "
                "Build it with nvcc -arch=sm_75 and without -rdc, or run it on a GPU."
            )
        # Code for the oldest architecture is the least likely to use special hardware.
        return parse(min(texts, key=lambda entry: entry.architecture).text())
    except ImageError as error:
        raise InvalidImageError(f"the CPU device cannot read a module: {error}.") from error


def write_manifest(image: bytes, output: Path) -> None:
    output.write_text("".join(f"{line}\n" for line in manifest.describe(_module(image))))


def write_library(image: bytes, kernel: str, output: Path) -> None:
    module = _module(image)
    compile_kernel(translate(Program(Linkage(module), module.functions[kernel])), output)
