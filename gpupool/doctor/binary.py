"""A program or library, read from its file. It is never run or loaded."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from gpupool.errors import PoolError

MAGIC = b"\x7fELF"
# pyelftools takes a minute over the symbols of a large library, so tables are unpacked here.
_SYMBOL = struct.Struct("<IBxHQ8x")  # name, binding and type, section, address
_FUNCTION, _UNDEFINED = 2, 0
_UNWIND_ENCODING = b"\x01\x1b\x03\x3b"  # the one that linkers write
_DAMAGE = (
    ELFError,
    ConstructError,
    struct.error,
    ValueError,
    IndexError,
    KeyError,
    OverflowError,
    AssertionError,
)


class Function(NamedTuple):
    address: int
    name: str


class Binary:
    def __init__(self, path: Path, content: mmap.mmap) -> None:
        self.path = path
        self.content = content
        self._elf: Any = ELFFile(cast(IO[bytes], content))
        if (self._elf["e_machine"], self._elf.elfclass) != ("EM_X86_64", 64):
            raise PoolError(
                f"{path} is built for {self._elf.get_machine_arch()} ({self._elf.elfclass} bits). "
                "Name a program or library for x86-64 Linux."
            )
        if self._elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
            raise PoolError(
                f"{path} is not linked yet. Name the program or shared library that it goes into."
            )
        self._segments: list[Any] = list(self._elf.iter_segments())
        if any(each["p_offset"] + each["p_filesz"] > len(content) for each in self._segments):
            raise ELFError("a segment lies past its end")
        self._dynamic = next((each for each in self._segments if each["p_type"] == "PT_DYNAMIC"), None)
        self._tags = list(self._dynamic.iter_tags()) if self._dynamic else []

    @property
    def has_loader(self) -> bool:
        return any(each["p_type"] == "PT_INTERP" for each in self._segments)

    @property
    def has_fixed_address(self) -> bool:
        return bool(self._elf["e_type"] == "ET_EXEC")

    @property
    def is_linked_statically(self) -> bool:
        return not self.has_loader and not self.tag("needed")

    @property
    def thread_block_alignment(self) -> int:
        return max((each["p_align"] for each in self._segments if each["p_type"] == "PT_TLS"), default=0)

    def tag(self, name: str) -> list[str]:
        """The values of `needed`, `soname`, `rpath` or `runpath`."""
        return [getattr(tag, name) for tag in self._tags if tag["d_tag"] == f"DT_{name.upper()}"]

    def imports(self) -> set[str]:
        return {name for name, is_import in self._dynamic_symbols if is_import}

    def exports(self) -> set[str]:
        return {name for name, is_import in self._dynamic_symbols if not is_import}

    @cached_property
    def _dynamic_symbols(self) -> list[tuple[str, bool]]:
        if self._dynamic and not self._elf.num_sections():
            return [(each.name, each["st_shndx"] == "SHN_UNDEF") for each in self._dynamic.iter_symbols()]
        return [(name, section == _UNDEFINED) for name, _, section, _ in self._symbols("SHT_DYNSYM")]

    @cached_property
    def functions(self) -> list[Function]:
        """By address. A stripped file has none."""
        return sorted(
            Function(address, name)
            for name, kind, section, address in self._symbols("SHT_SYMTAB")
            if kind == _FUNCTION and section != _UNDEFINED
        )

    def function_starts(self) -> list[int]:
        """From the unwinder's index, which a stripped file keeps."""
        index = next((each for each in self._segments if each["p_type"] == "PT_GNU_EH_FRAME"), None)
        table = self.content[index["p_offset"] : index["p_offset"] + index["p_filesz"]] if index else b""
        if not index or not table.startswith(_UNWIND_ENCODING):
            return []
        return [index["p_vaddr"] + start for start, _ in struct.iter_unpack("<ii", table[12:])]

    def code(self) -> Iterator[tuple[int, bytes]]:
        """Each stretch of it, after its address."""
        for section in self._elf.iter_sections("SHT_PROGBITS"):
            if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
                yield section["sh_addr"], self._bytes_of(section)

    def _bytes_of(self, section: Any) -> bytes:
        if (end := section["sh_offset"] + section["sh_size"]) > len(self.content):
            raise ELFError("a section lies past its end")
        return self.content[section["sh_offset"] : end]

    def _symbols(self, table_type: str) -> Iterator[tuple[str, int, int, int]]:
        for table in self._elf.iter_sections(table_type):
            names = self._bytes_of(table.stringtable)
            for start, info, section, address in _SYMBOL.iter_unpack(self._bytes_of(table)):
                yield names[start : names.index(0, start)].decode("latin-1"), info & 0xF, section, address


@contextmanager
def opened(path: Path) -> Iterator[Binary]:
    """Damage may come to light at any read, so it is turned into a `PoolError` around them all."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            yield Binary(path, content)
    except OSError as error:
        raise PoolError(f"cannot read {path} ({error.strerror}). Check its permissions.") from None
    except _DAMAGE as error:
        raise PoolError(f"{path} is damaged or cut short ({error}). Build or copy it again.") from None
