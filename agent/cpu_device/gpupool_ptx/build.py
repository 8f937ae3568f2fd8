"""From a module's image, or a link's inputs, to the files that the driver asks for."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from gpupool.images import ImageError
from gpupool_ptx import inputs, linker, manifest
from gpupool_ptx.compiler import compile_kernel
from gpupool_ptx.errors import InvalidImageError
from gpupool_ptx.parser import parse
from gpupool_ptx.program import Linkage, Program
from gpupool_ptx.syntax import Module
from gpupool_ptx.translate import translate


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise InvalidImageError(f"the CPU device cannot read a module: {error}.") from error


def _module(image: bytes) -> Module:
    with _reading():
        return parse(inputs.image_text(image))


def check_link(link_inputs: bytes, output: Path) -> None:
    """Finds what CUDA reports when an input is added: bad PTX, and a second definition."""
    with _reading():
        texts = [text for text, optional in inputs.link_texts(link_inputs) if not optional]
        for function in parse(texts[-1]).functions.values() if texts else []:
            _ = function.body
        linker.winners(linker.Unit.of(text, False) for text in texts)
    output.touch()


def write_linked(link_inputs: bytes, output: Path) -> None:
    with _reading():
        units = [linker.Unit.of(text, optional) for text, optional in inputs.link_texts(link_inputs)]
        output.write_text(linker.link(units), "latin-1")


def write_manifest(image: bytes, output: Path) -> None:
    output.write_text("".join(f"{line}\n" for line in manifest.describe(_module(image))))


def write_library(image: bytes, kernel: str, output: Path) -> None:
    module = _module(image)
    compile_kernel(translate(Program(Linkage(module), module.functions[kernel])), output)
