"""In a cubin, each reference to a managed variable is a relocation. It is applied here, and dropped."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from gpupool.images import ImageError, elf
from gpupool.images.managed.variable import Variable

# From sm_100 on, a cubin holds its code a second time, in a form that the driver may finish for the GPU.
_SECOND_FORM = ".nv.merc"


class _Field(NamedTuple):
    """Where some bytes of an address go."""

    offset: int
    size: int
    shift: int


_FIELDS = {
    **dict.fromkeys([0x02, 0x04], _Field(0, 8, 0)),
    0x38: _Field(4, 4, 0),  # an instruction's immediate: the low half
    0x39: _Field(4, 4, 32),
}


def _managed(cubin: elf.Elf) -> list[elf.Symbol]:
    return [symbol for symbol in cubin.symbols if symbol.is_managed and symbol.home]


def variables(cubin: elf.Elf) -> list[Variable]:
    return [Variable(each.name, each.size, cubin.sections[each.home].has_content) for each in _managed(cubin)]


def rewrite(cubin: elf.Elf, addresses: Mapping[str, int]) -> bytes:
    if any(section.name.startswith(_SECOND_FORM) for section in cubin.sections):
        raise ImageError("its machine code is for sm_100 or later")
    managed = _managed(cubin)
    if len({symbol.name for symbol in managed}) < len(managed):
        raise ImageError("two of them have one name")
    image = bytearray(cubin.image)
    for table in cubin.relocation_tables():
        kept = bytearray()
        for relocation in cubin.relocations(table):
            if relocation.symbol.is_managed and relocation.symbol.home:
                _apply(image, cubin.sections[table.info], relocation, addresses[relocation.symbol.name])
            else:
                kept += relocation.entry
        image[table.offset : table.offset + table.size] = kept.ljust(table.size, b"\0")
        struct.pack_into("<Q", image, table.entry_at + elf.SECTION_SIZE_AT, len(kept))
    for symbol in managed:
        image[symbol.entry_at + elf.SYMBOL_FLAGS_AT] = symbol.unmanaged_flags
        if not cubin.sections[symbol.home].has_content:
            struct.pack_into("<Q", image, symbol.entry_at + elf.SYMBOL_SIZE_AT, 1)
    return bytes(image)


def _apply(image: bytearray, section: elf.Section, relocation: elf.Relocation, address: int) -> None:
    if not (field := _FIELDS.get(relocation.kind)):
        raise ImageError(f"its machine code refers to one in an unknown way ({relocation.kind:#x})")
    start = section.offset + relocation.offset + field.offset
    if start + field.size > min(section.offset + section.size, len(image)):
        raise ImageError("a relocation in the cubin lies outside its section")
    place = slice(start, start + field.size)
    addend = relocation.addend
    if addend is None:
        addend = int.from_bytes(image[place], "little") << field.shift
    image[place] = (((address + addend) >> field.shift) % (1 << 8 * field.size)).to_bytes(
        field.size, "little"
    )
