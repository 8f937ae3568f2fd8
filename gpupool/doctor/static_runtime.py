"""The CUDA runtime that nvcc links in by default, told in the way of shim/static_runtime."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from gpupool.cudaspec import layouts, served
from gpupool.doctor.binary import Binary

RUNTIME_TLS_ALIGNMENT = 4096
_ENTRY_POINT = re.compile(r"(__)?cuda[A-Z]\w*")
_INNER_FUNCTION = re.compile(r"libcudart_static_|__cudart\d")
# What precedes a 32-bit distance: call, jmp, a conditional jump, and lea from the instruction pointer.
_RELATIVE = re.compile(
    rb"(?=([\xe8\xe9]|\x0f[\x80-\x8f]|\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d])(....))", re.DOTALL
)


class Use(NamedTuple):
    major: int
    entry_points: set[str]


def is_present(binary: Binary) -> bool:
    return binary.thread_block_alignment >= RUNTIME_TLS_ALIGNMENT and all(
        binary.content.find(mark, 0) >= 0 for mark in (b"libcuda.so.1", b"cudaRuntimeGetVersion")
    )


def _defines(binary: Binary, name: str) -> bool:
    return any(function.name == name for function in binary.functions)


def is_stripped(binary: Binary) -> bool:
    return not (_defines(binary, "__cudaRegisterFatBinary") and _defines(binary, "cudaRuntimeGetVersion"))


def use_of(binary: Binary) -> Use | None:
    """None for a runtime that is older than 12, or stripped and of an unknown release."""
    if is_stripped(binary):
        return _use_by_layout(binary)
    major = _major_version(binary)
    return Use(major, _entry_points_used(binary, major)) if major else None


def _use_by_layout(binary: Binary) -> Use | None:
    if not (found := layouts.recognise(binary.function_starts())):
        return None
    layout, base = found
    entries = {base + offset: name for name, offset in layout.entries.items()}
    references = _references(binary, set(entries))
    used = {entries[target] for site, target in references if not base <= site < base + layout.size}
    return Use(layout.version // 1000, used)


def _major_version(binary: Binary) -> int | None:
    if _defines(binary, "cudaGetDeviceProperties_v2"):
        return 12
    return 13 if _defines(binary, "cudaLogsCurrent") else None


def _entry_points_used(binary: Binary, major: int) -> set[str]:
    """All of them are linked in, so it takes a look at the code to tell which the program calls."""
    known = set(served.all_runtime_symbols(major))
    extent = [address for address, name in binary.functions if name in known]
    # A name that is not known is of a newer release, if it lies among those that are.
    entries = {
        address: name
        for address, name in binary.functions
        if extent[0] <= address <= extent[-1] and _ENTRY_POINT.fullmatch(name)
    }
    starts = [function.address for function in binary.functions]

    def is_programs_own(site: int) -> bool:
        owner = binary.functions[bisect_right(starts, site) - 1]
        return not (
            extent[0] <= site <= extent[-1] or owner.address in entries or _INNER_FUNCTION.match(owner.name)
        )

    return {entries[target] for site, target in _references(binary, set(entries)) if is_programs_own(site)}


def _references(binary: Binary, targets: set[int]) -> Iterator[tuple[int, int]]:
    """It decodes no instructions: other bytes hardly ever spell the exact distance to an entry point."""
    for start, code in binary.code():
        for match in _RELATIVE.finditer(code):
            target = start + match.end(2) + int.from_bytes(match[2], "little", signed=True)
            if target in targets:
                yield start + match.start(), target
        if binary.has_fixed_address:  # a function's address is then a constant, moved to a register or memory
            constants = b"|".join(
                re.escape(struct.pack("<I", target)) for target in targets if target < 1 << 32
            )
            for match in re.finditer(rb"(?s)(?:[\xb8-\xbf]|\xc7.{1,6}?)(" + constants + b")", code):
                yield start + match.start(), int.from_bytes(match[1], "little")
