"""Finds the state that a module keeps on the device, so that a move can carry all of it.

Programs register only some of their variables: statics, string literals and vtables show in the image alone.

`python -m gpupool.images.variables` answers an executor. Each request is a little-endian u64 length and an
image. Each answer is a line `variable NAME` for every variable, `uses malloc` if the module refers to the
device heap, `uses code addresses` if its function pointers are absolute, or else `unreadable REASON`; then an
empty line.
"""

import re
import sys
from typing import BinaryIO, NamedTuple

from gpupool.images import ImageError, elf, fatbin

# Not `free`: every virtual destructor refers to it, and it has nothing to free unless these are called.
_HEAP_FUNCTIONS = frozenset({"malloc", "__nv_aligned_device_malloc"})
# Bank 3 holds __constant__ variables. The other banks are the compiler's and never change.
_VARIABLE_SECTIONS = frozenset({".nv.global", ".nv.global.init", ".nv.constant3"})

_NAME = re.compile(r"[A-Za-z_$%][\w$]*", re.ASCII)
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_STATE_SPACE = re.compile(r"(?<![\w$])(?:\.(visible|weak|common|extern|ptr)\s*)?\.(?:global|const)\b")
_QUALIFIERS = re.compile(r"(?:\s*\.attribute\s*\([^;]*?\)|\s*\.align\s+\w+|\s*\.\w+)*")
_INNERMOST_BRACES = re.compile(r"\{[^{}]*\}")
_EXTERNAL_FUNCTION = re.compile(r"\.extern\s*\.func\s*(?:\([^()]*\)\s*)?([\w$]+)")


class State(NamedTuple):
    variables: list[str]
    uses_heap: bool
    uses_code_addresses: bool = False


def module_state(image: bytes) -> State:
    """The union over the image's entries, since the driver may pick any of them."""
    states = []
    for entry in fatbin.entries(image):
        if entry.kind == fatbin.Kind.PTX:
            states.append(_ptx_state(entry.text()))
        elif entry.kind == fatbin.Kind.CUBIN:
            states.append(_cubin_state(entry.content()))
    if not states:
        raise ImageError("the fatbin holds neither PTX nor a cubin")
    names = dict.fromkeys(name for state in states for name in state.variables)
    return State(
        list(names),
        any(state.uses_heap for state in states),
        any(state.uses_code_addresses for state in states),
    )


def _cubin_state(cubin: bytes) -> State:
    symbols = elf.symbols(cubin)
    names = [symbol.name for symbol in symbols if symbol.section in _VARIABLE_SECTIONS]
    if not all(name.isascii() and name.isprintable() for name in names):
        raise ImageError("a variable's name in the cubin is not printable")
    return State(
        names, any(symbol.name in _HEAP_FUNCTIONS for symbol in symbols), elf.takes_code_addresses(cubin)
    )


def _ptx_state(text: str) -> State:
    text = _COMMENT_OR_STRING.sub(" ", text)
    if not text.lstrip().startswith(".version"):
        raise ImageError("the image is not a fatbin, a cubin or PTX")
    names = []
    for space in _STATE_SPACE.finditer(text):
        # An extern is defined elsewhere, and `.ptr .global` describes a kernel's parameter.
        if space[1] not in ("extern", "ptr"):
            end = text.find(";", space.end())
            if end < 0:
                raise ImageError("a declaration in the PTX has no end")
            names += _declared_names(text[space.end() : end])
    return State(names, not _HEAP_FUNCTIONS.isdisjoint(_EXTERNAL_FUNCTION.findall(text)))


def _declared_names(declaration: str) -> list[str]:
    """The names in something like `.align 4 .u32 a, b[2] = {1, 2}`."""
    declarators, nested = _QUALIFIERS.sub("", declaration, count=1), 1
    while nested:
        declarators, nested = _INNERMOST_BRACES.subn("", declarators)
    names = [_NAME.match(declarator.strip()) for declarator in declarators.split(",")]
    if not all(names):
        raise ImageError("a declaration in the PTX has no name")
    return [name[0] for name in names if name]


def _answer(image: bytes) -> list[str]:
    try:
        state = module_state(image)
    except ImageError as error:
        return [f"unreadable {' '.join(str(error).split())}"]
    anchors = ["uses malloc"] * state.uses_heap + ["uses code addresses"] * state.uses_code_addresses
    return [f"variable {name}" for name in state.variables] + anchors


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    while len(header := requests.read(8)) == 8:
        size = int.from_bytes(header, "little")
        image = requests.read(size)
        if len(image) < size:
            return
        answers.write("".join(f"{line}\n" for line in [*_answer(image), ""]).encode())
        answers.flush()


if __name__ == "__main__":
    serve(sys.stdin.buffer, sys.stdout.buffer)
