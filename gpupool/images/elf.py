"""The symbols and relocations of a cubin, which is a little-endian 64-bit ELF file."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpupool.images import ImageError

MAGIC = b"\x7fELF"

_IDENTITY = MAGIC + b"\x02\x01"
_HEADER = struct.Struct("<40xQ10xHHH")  # section table: offset, entry size, count, index of the names
_SECTION = struct.Struct("<II16xQQII16x")
_SYMBOL = struct.Struct("<IBxH16x")  # name, binding and type, section
_SYMBOL_TABLE = 2
_FUNCTION_SYMBOL, _SECTION_SYMBOL = 2, 3
_RELOCATIONS = {4: struct.Struct("<8xII8x"), 9: struct.Struct("<8xII")}  # type and symbol, by section type
# The operand of a direct call, on the various architectures.
_CALL_RELOCATIONS = {0x3A, 0x4B, 0x64}
_EXTENDED_INDEXES = 18
_FIRST_RESERVED_INDEX = 0xFF00
_EXTENDED_INDEX = 0xFFFF


class Symbol(NamedTuple):
    name: str
    section: str | None  # None where no section of this file defines it


class _Section(NamedTuple):
    name: int
    type: int
    offset: int
    size: int
    link: int
    info: int


def symbols(image: bytes) -> list[Symbol]:
    """Every named symbol, except those that stand for sections."""
    if not image.startswith(_IDENTITY):
        raise ImageError("the cubin is not a little-endian 64-bit ELF file")
    try:
        return list(_read_symbols(image))
    except (struct.error, IndexError) as error:
        raise ImageError("the cubin's tables are damaged") from error


def takes_code_addresses(image: bytes) -> bool:
    """Whether the loader fills in a function's address as a value, which then holds in that process alone."""
    try:
        sections, names = _read_sections(image)
        entries = list(_SYMBOL.iter_unpack(_content(image, _symbol_table(sections))))
        for section in sections:
            if section.type not in _RELOCATIONS or "debug" in _string(names, section.name):
                continue
            for kind, symbol in _RELOCATIONS[section.type].iter_unpack(_content(image, section)):
                _, info, home = entries[symbol]
                # One that points into its own function is a return address.
                if (
                    info & 0xF == _FUNCTION_SYMBOL
                    and home not in (0, section.info)
                    and kind not in _CALL_RELOCATIONS
                ):
                    return True
    except (struct.error, IndexError) as error:
        raise ImageError("the cubin's tables are damaged") from error
    return False


def _symbol_table(sections: list[_Section]) -> _Section:
    for section in sections:
        if section.type == _SYMBOL_TABLE:
            return section
    raise ImageError("the cubin has no symbol table")


def _read_symbols(image: bytes) -> Iterator[Symbol]:
    sections, names = _read_sections(image)
    table = _symbol_table(sections)
    strings = _content(image, sections[table.link])
    extended = next((_content(image, each) for each in sections if each.type == _EXTENDED_INDEXES), b"")
    for number, (name, info, index) in enumerate(_SYMBOL.iter_unpack(_content(image, table))):
        if name == 0 or info & 0xF == _SECTION_SYMBOL:
            continue
        if index == _EXTENDED_INDEX:
            (index,) = struct.unpack_from("<I", extended, 4 * number)
        elif index >= _FIRST_RESERVED_INDEX:
            index = 0
        yield Symbol(_string(strings, name), _string(names, sections[index].name) if index else None)


def _read_sections(image: bytes) -> tuple[list[_Section], bytes]:
    """The sections, and the string table of their names."""
    offset, entry_size, count, names = _HEADER.unpack_from(image)
    if entry_size != _SECTION.size or offset > len(image):
        raise ImageError("the cubin's section table is damaged")
    # Numbers too large for the header are kept in the first section.
    first = _Section(*_SECTION.unpack_from(image, offset))
    sections = [
        _Section(*_SECTION.unpack_from(image, offset + index * entry_size))
        for index in range(count or first.size)
    ]
    return sections, _content(image, sections[first.link if names == _EXTENDED_INDEX else names])


def _content(image: bytes, section: _Section) -> bytes:
    if section.offset + section.size > len(image):
        raise ImageError("the cubin is cut short")
    return image[section.offset : section.offset + section.size]


def _string(table: bytes, start: int) -> str:
    end = table.find(b"\0", start)
    if end < 0:
        raise ImageError("a name in the cubin lies outside its table")
    return table[start:end].decode("latin-1")
